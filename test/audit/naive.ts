// A second opinion: each question answered by scanning the events, with no code from src.

const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));
const sortedSet = (values) => [...new Set(values)].sort();

/** The credential that caused an event, or that dispatched the rule that did. */
function handsIn(events, { actor, rid }) {
  if (actor.kind !== "rule") return [actor.id];
  return ofType(events, "StackRunStarted").flatMap((event) => (event.rid === rid ? event.actor.id : []));
}

function isSuspect(grant, field, value) {
  if (field === "credential") return grant.minters.includes(value);
  return (field === "principal" ? grant.line : grant.forebears).some((each) => each[field] === value);
}

/** Each run grant, with its line of ancestors (itself last) and the position that ended it. */
function grantsOf(events) {
  const grants = new Map();
  for (const event of events) {
    const { type, position, actor, data } = event;
    if (type === "RunGrantMinted" || type === "RunGrantNarrowed") {
      const grant = { ...data, minted: position, credential: actor.id, ended: Number.POSITIVE_INFINITY };
      grant.line = [...(grants.get(data.parent)?.line ?? []), grant];
      const renewed = [...grants.values()].find(
        (each) => each.run === data.run && each.ended === position - 1 && each.superseded,
      );
      grant.forebears = [grant, ...(grants.get(data.parent)?.forebears ?? []), ...(renewed?.forebears ?? [])];
      grant.minters = [...(grants.get(data.parent)?.minters ?? []), ...handsIn(events, event)];
      grant.names = data.sandboxes.flatMap(({ env, capabilities }) => [...env.map((v) => v.secret), ...capabilities]);
      grants.set(data.grant, grant);
    } else if (/^(RunGrant(Closed|Revoked|Expired)|CredentialRevoked)$/.test(type)) {
      const alive = [...grants.values()].filter(({ ended }) => ended > position);
      const hit = alive.filter((each) => each.grant === data.grant || each.credential === data.credential);
      for (const each of alive) if (each.line.some((above) => hit.includes(above))) each.ended = position;
      for (const each of hit) each.superseded = data.reason === "superseded";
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
  const tokens = ofType(events, "TokenIssued").map(({ position, actor, data }) => ({
    ...data,
    position,
    by: actor.id,
  }));
  const handovers = events.flatMap((event, index) => {
    const { type, position, at, data } = event;
    const grant = grants.get(data.grant);
    const request = (name) =>
      events.slice(0, index).findLast((event) => event.type === "RequestDecided" && event.data.name === name).data;
    const under = (name) => ({
      position,
      at,
      name,
      grant,
      credentials: sortedSet([...grant.minters, tokens.find((each) => each.token_id === data.token_id).by]),
      unheld: !request(name).checks.standing,
    });
    if (type === "SandboxOpened")
      return data.released.map((each) => ({ ...each, ...under(each.name), kind: "release" }));
    if (type === "CapabilityCalled") return [{ ...under(data.name), kind: "capability_call" }];
    return type === "SecretUsed"
      ? [{ ...data, position, at, credentials: handsIn(events, event), kind: "rule_use" }]
      : [];
  });
  return { events, grants: [...grants.values()], live, standing, handovers, tokens };
}

export function releases({ handovers }, { secret, principal, run, grant: id, credential }, from = 0) {
  return handovers
    .filter(({ position, name }) => position >= from && (secret ?? name) === name)
    .filter(({ grant }) => !principal || grant?.principal === principal)
    .filter(({ grant }) => !run || (grant && isSuspect(grant, "run", run)))
    .filter(({ grant }) => !id || (grant && isSuspect(grant, "grant", id)))
    .filter(({ credentials }) => !credential || credentials.includes(credential))
    .map(({ position, at, kind, name, scope, version, sandbox, grant, credentials }) => ({
      credentials,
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

/** `field` is run, grant, principal, credential or secret. `plain` has the value that each version was given. */
export function exposure({ events, grants, live, standing, handovers, tokens }, field, value, from, to, plain) {
  const suspect = (grant) =>
    field === "secret" ? grant.names.includes(value) : grant && isSuspect(grant, field, value);
  const revoked = ofType(events, "CredentialRevoked").some(({ data }) => data.credential === value);
  const fetched = (grant, by) =>
    tokens.some((each) => each.by === value && each.grant === grant.grant && each.position <= by);
  const handed = handovers
    .filter(({ position }) => position >= from && position <= to)
    .filter(({ name, grant, credentials }) =>
      field === "secret" ? name === value : suspect(grant) || credentials.includes(value),
    );
  const current = ({ name, scope, version }) => {
    const changes = ofType(events, "SecretVersionStored", "SecretRevoked");
    return changes.findLast(({ data }) => data.name === name && data.scope === scope).data.version === version;
  };
  const label = ({ name, scope, version }) => `${name} ${scope} ${version}`;
  const withItsValue = (handed) =>
    ofType(events, "SecretVersionStored")
      .map(({ data }) => data)
      .filter((each) => current(each) && plain.get(label(each)) === plain.get(label(handed)));
  const secrets = handed.filter(({ version }) => version);
  // Whoever stored a value has seen it.
  const stored = ofType(events, "SecretVersionStored")
    .filter(({ actor, position }) => actor.id === value && position >= from && position <= to)
    .map(({ data }) => data);
  const toRotate = [...secrets, ...stored].flatMap(withItsValue);
  const couldHave = [
    ...grants
      .filter((grant) => (suspect(grant) || fetched(grant, to)) && grant.minted <= to && grant.ended >= from)
      .flatMap(({ principal, names }) => names.map((name) => ({ principal, name }))),
    ...standing.filter(
      (each) => each.position <= to && each.revoked >= from && [each.principal, each.name].includes(value),
    ),
  ];
  return {
    received: sortedSet(secrets.map(label)).map((each) => {
      const same = secrets.filter((other) => label(other) === each);
      return `${each} x${same.length} ${same[0].position}-${same.at(-1).position} ${withItsValue(same[0]).length > 0}`;
    }),
    calls: handed.length - secrets.length,
    rotate: sortedSet(toRotate.map(label)),
    live: sortedSet(
      live
        .filter((grant) => suspect(grant) || (!revoked && fetched(grant, events.at(-1).position)))
        .map(({ grant }) => grant),
    ),
    reachable: sortedSet(
      couldHave
        .filter(({ name }) =>
          field === "secret" ? name === value : ![...handed, ...toRotate].some((each) => each.name === name),
        )
        .filter(
          ({ principal, name }) => !handed.some((each) => each.grant?.principal === principal && each.name === name),
        )
        .map(({ principal, name }) => `${principal} ${name}`),
    ),
  };
}
