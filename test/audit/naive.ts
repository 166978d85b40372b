// A second opinion: each question answered by scanning the events, with no code from src.

const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));
const sortedSet = (values) => [...new Set(values)].sort();

/** Each run grant, with its line of ancestors (itself last) and the position that ended it. */
function grantsOf(events) {
  const grants = new Map();
  for (const { type, position, actor, data } of events) {
    if (type === "RunGrantMinted" || type === "RunGrantNarrowed") {
      const grant = { ...data, minted: position, credential: actor.id, ended: Number.POSITIVE_INFINITY };
      grant.line = [...(grants.get(data.parent)?.line ?? []), grant];
      grant.names = data.sandboxes.flatMap(({ env, capabilities }) => [...env.map((v) => v.secret), ...capabilities]);
      grants.set(data.grant, grant);
    } else if (/^(RunGrant(Closed|Revoked|Expired)|CredentialRevoked)$/.test(type)) {
      const alive = [...grants.values()].filter(({ ended }) => ended > position);
      const hit = alive.filter((each) => each.grant === data.grant || each.credential === data.credential);
      for (const each of alive) if (each.line.some((above) => hit.includes(above))) each.ended = position;
    }
  }
  return grants;
}

export function scan(events) {
  const grants = grantsOf(events);
  const now = events.at(-1).at;
  const live = [...grants.values()].filter((each) => each.ended === Number.POSITIVE_INFINITY && each.expires_at > now);
  const standing = ofType(events, "StandingGrantPut").map(({ at, position, data }) => {
    const revoke = ofType(events, "StandingGrantRevoked").find((event) => event.data.grant === data.grant);
    return { ...data, at, position, revoked: revoke?.position ?? Number.POSITIVE_INFINITY };
  });
  const handovers = events.flatMap(({ type, position, at, data }, index) => {
    const grant = grants.get(data.grant);
    const request = (name) =>
      events.slice(0, index).findLast((event) => event.type === "RequestDecided" && event.data.name === name).data;
    const under = (name) => ({ position, at, name, grant, unheld: !request(name).checks.standing });
    if (type === "SandboxOpened")
      return data.released.map((each) => ({ ...each, ...under(each.name), kind: "release" }));
    if (type === "CapabilityCalled") return [{ ...under(data.name), kind: "capability_call" }];
    return type === "SecretUsed" ? [{ ...data, position, at, kind: "rule_use" }] : [];
  });
  return { events, grants: [...grants.values()], live, standing, handovers };
}

export function releases({ handovers }, { secret, principal, run }, from = 0) {
  return handovers
    .filter(({ position, name }) => position >= from && (secret ?? name) === name)
    .filter(({ grant }) => !principal || grant?.principal === principal)
    .filter(({ grant }) => !run || grant?.line.some((each) => each.run === run))
    .map(({ position, at, kind, name, scope, version, sandbox, grant }) => ({
      position,
      at,
      kind,
      secret: version ? name : null,
      scope: scope ?? null,
      version: version ?? null,
      principal: grant?.principal ?? null,
      run: grant?.run ?? null,
      grant: grant?.grant ?? null,
      sandbox: sandbox ?? null,
      node_class: grant?.node_class ?? null,
      chain: grant?.line.slice(0, -1).map((each) => each.grant) ?? [],
    }));
}

export function holders({ events, live, standing, handovers }, principals, names) {
  return principals.flatMap((principal) =>
    names.flatMap((name) => {
      const held = standing.find(
        (g) => g.principal === principal && g.name === name && g.revoked === Number.POSITIVE_INFINITY,
      );
      const open = live.filter((grant) => grant.principal === principal && grant.names.includes(name));
      const handed = handovers.filter((each) => each.grant?.principal === principal && each.name === name);
      if (!held && open.length + handed.length === 0) return [];
      const switched = ofType(events, "PrincipalDisabled", "PrincipalEnabled");
      return {
        principal,
        name,
        since: held?.at ?? null,
        disabled: switched.findLast(({ data }) => data.principal === principal)?.type === "PrincipalDisabled",
        live: sortedSet(open.map(({ grant }) => grant)),
        handed: handed.length,
        last: handed.at(-1)?.position,
        unheld: handed.filter(({ unheld }) => unheld).length,
      };
    }),
  );
}

/** `field` is run, grant, principal, credential or secret. */
export function exposure({ events, grants, live, standing, handovers }, field, value, from, to) {
  const suspect = (grant) =>
    field === "secret" ? grant.names.includes(value) : grant?.line.some((each) => each[field] === value);
  const handed = handovers
    .filter(({ position }) => position >= from && position <= to)
    .filter(({ name, grant }) => (field === "secret" ? name === value : suspect(grant)));
  const current = ({ name, scope, version }) => {
    const changes = ofType(events, "SecretVersionStored", "SecretRevoked");
    return changes.findLast(({ data }) => data.name === name && data.scope === scope).data.version === version;
  };
  const label = ({ name, scope, version }) => `${name} ${scope} ${version}`;
  const secrets = handed.filter(({ version }) => version);
  const couldHave = [
    ...grants
      .filter((grant) => suspect(grant) && grant.minted <= to && grant.ended >= from)
      .flatMap(({ principal, names }) => names.map((name) => ({ principal, name }))),
    ...standing.filter(
      (each) => each.position <= to && each.revoked >= from && [each.principal, each.name].includes(value),
    ),
  ];
  return {
    received: sortedSet(secrets.map(label)).map((each) => {
      const same = secrets.filter((other) => label(other) === each);
      return `${each} x${same.length} ${same[0].position}-${same.at(-1).position} ${current(same[0])}`;
    }),
    calls: handed.length - secrets.length,
    rotate: sortedSet(secrets.filter(current).map(label)),
    live: sortedSet(live.filter(suspect).map(({ grant }) => grant)),
    reachable: sortedSet(
      couldHave
        .filter(({ name }) => field !== "secret" || name === value)
        .filter(
          ({ principal, name }) => !handed.some((each) => each.grant?.principal === principal && each.name === name),
        )
        .map(({ principal, name }) => `${principal} ${name}`),
    ),
  };
}
