/** Raise this when a table or what fills it changes: an index of another version is built again. */
export const indexVersion = 14;

/** The position at which something that still holds ends, so that "held at P" is `start <= P AND P < end`. */
export const never = Number.MAX_SAFE_INTEGER;

/** Columns such as `minted`, `ended`, `put` and `retired` are positions. Times are epoch milliseconds. */
export const schema = `
  CREATE TABLE reflects (frontier TEXT);
  INSERT INTO reflects VALUES ('{"size":0,"peaks":[]}');

  CREATE TABLE postings (segment INT, term TEXT, offsets BLOB, PRIMARY KEY (segment, term)) WITHOUT ROWID;
  CREATE TABLE digests (segment INTEGER PRIMARY KEY, records BLOB);
  CREATE TABLE handovers (segment INTEGER PRIMARY KEY, records BLOB);
  CREATE TABLE links (id TEXT PRIMARY KEY, rids TEXT) WITHOUT ROWID;
  CREATE TABLE hands (id TEXT PRIMARY KEY, terms TEXT) WITHOUT ROWID;

  CREATE TABLE disagreements (position INTEGER PRIMARY KEY, json TEXT);

  CREATE TABLE stamps (position INTEGER PRIMARY KEY, at INT, latest INT);
  CREATE INDEX stamps_by_latest ON stamps (latest) WHERE at = latest;
  CREATE INDEX stamps_backwards ON stamps (position, at) WHERE at < latest;

  CREATE TABLE profiles (key INTEGER PRIMARY KEY, principal TEXT, json TEXT UNIQUE);
  CREATE INDEX profiles_by_principal ON profiles (principal);
  CREATE TABLE profile_terms (term TEXT, profile INT, PRIMARY KEY (term, profile)) WITHOUT ROWID;

  CREATE TABLE grants (
    key INTEGER PRIMARY KEY, id TEXT UNIQUE, profile INT, run TEXT, generation INT, parent INT, credential TEXT,
    budget INT, spent INT, expires_at INT, minted INT, exhausted INT, ended INT, cause TEXT, through TEXT, renews INT
  );
  CREATE INDEX grants_by_run ON grants (run);
  CREATE INDEX grants_by_life ON grants (ended, minted, profile);
  CREATE INDEX grants_by_parent ON grants (parent) WHERE parent IS NOT NULL;
  CREATE INDEX grants_by_renewed ON grants (renews) WHERE renews IS NOT NULL;
  CREATE INDEX grants_revoked ON grants (ended) WHERE cause = 'revoked';
  CREATE TABLE minted_in_calls (caller INT, grant INT, PRIMARY KEY (caller, grant)) WITHOUT ROWID;
  CREATE TABLE token_holders (
    term TEXT, grant INT, fetched INT, issued INT, PRIMARY KEY (term, grant, fetched)
  ) WITHOUT ROWID;

  CREATE TABLE receipts (
    key INTEGER PRIMARY KEY, name TEXT, kind TEXT, profile INT, scope TEXT, version INT, route TEXT, overrode TEXT,
    hands TEXT, first INT, UNIQUE (name, kind, profile, scope, version, route, overrode, hands)
  );
  CREATE INDEX receipts_by_profile ON receipts (profile);
  CREATE TABLE receipt_terms (term TEXT, receipt INT, PRIMARY KEY (term, receipt)) WITHOUT ROWID;

  CREATE TABLE marks (
    kind TEXT, grant INT, name TEXT, detail TEXT, position INT, PRIMARY KEY (kind, grant, name, detail)
  ) WITHOUT ROWID;

  CREATE TABLE standing (
    put INT, id TEXT, principal TEXT, kind TEXT, name TEXT, verb TEXT, stack TEXT, reason TEXT,
    granted_by TEXT, revoked INT
  );
  CREATE INDEX standing_by_id ON standing (id);
  CREATE INDEX standing_by_name ON standing (name);
  CREATE INDEX standing_by_principal ON standing (principal);

  CREATE TABLE principals (name TEXT PRIMARY KEY, stack TEXT, created INT) WITHOUT ROWID;

  CREATE TABLE credentials (
    term TEXT PRIMARY KEY, expires_at INT, revoked INT, issued INT, role TEXT, person TEXT, issued_by TEXT, json TEXT
  ) WITHOUT ROWID;
  CREATE INDEX credentials_by_role ON credentials (role, expires_at);
  CREATE INDEX credentials_by_person ON credentials (person) WHERE person IS NOT NULL;
  CREATE INDEX credentials_by_issuer ON credentials (issued_by) WHERE issued_by IS NOT NULL;

  CREATE TABLE approval_events (position INTEGER PRIMARY KEY, approval TEXT, type TEXT, event TEXT);
  CREATE INDEX approval_events_by_id ON approval_events (approval);
  CREATE TABLE approved (position INTEGER PRIMARY KEY, approval TEXT, grant INT);
  CREATE INDEX approved_by_grant ON approved (grant) WHERE grant IS NOT NULL;
  CREATE TABLE voter_changes (position INTEGER PRIMARY KEY, event TEXT);

  CREATE TABLE people (handle TEXT PRIMARY KEY, added INT) WITHOUT ROWID;
  CREATE TABLE offboardings (person TEXT, disabled INT, enabled INT, PRIMARY KEY (person, disabled)) WITHOUT ROWID;

  CREATE TABLE file_parts (hash TEXT, part INT, text TEXT, PRIMARY KEY (hash, part));
  CREATE TABLE stack_versions (name TEXT, began INT, ended INT, manifest TEXT, PRIMARY KEY (name, began)) WITHOUT ROWID;
  CREATE TABLE declarations (stack TEXT, began INT, ended INT, files TEXT, PRIMARY KEY (stack, began));
  CREATE INDEX declarations_by_end ON declarations (ended, began);

  CREATE TABLE feed_events (position INTEGER PRIMARY KEY, event TEXT);

  CREATE TABLE leases (
    requested INTEGER PRIMARY KEY, id TEXT UNIQUE, name TEXT, source TEXT, scope TEXT, manager TEXT, json TEXT,
    keys TEXT, mac TEXT, issued INT, ended INT, cause TEXT, revoked INT, how TEXT, written_off INT
  );
  CREATE INDEX leases_by_name ON leases (name);
  CREATE INDEX leases_by_mac ON leases (mac);
  CREATE INDEX leases_by_keys ON leases (keys);
  CREATE INDEX leases_by_life ON leases (revoked);
  CREATE TABLE lease_steps (lease INT, position INT, grant INT, expires_at INT, PRIMARY KEY (lease, position)) WITHOUT ROWID;
  CREATE INDEX lease_steps_by_grant ON lease_steps (grant);
  CREATE TABLE lease_handovers (lease INT, position INT, receipt INT, PRIMARY KEY (position, receipt)) WITHOUT ROWID;
  CREATE INDEX lease_handovers_by_lease ON lease_handovers (lease);
  CREATE INDEX lease_handovers_by_receipt ON lease_handovers (receipt);
  CREATE TABLE sweeps (position INTEGER PRIMARY KEY, manager TEXT, scope TEXT, destroyed INT, remaining INT);

  CREATE TABLE disablings (principal TEXT, disabled INT, enabled INT, PRIMARY KEY (principal, disabled)) WITHOUT ROWID;

  CREATE TABLE versions (
    stored INTEGER PRIMARY KEY, name TEXT, scope TEXT, version INT, sealed TEXT, keys TEXT, mac TEXT, uncompared INT,
    retired INT, cause TEXT
  );
  CREATE INDEX versions_by_name ON versions (name, scope, version);
  CREATE INDEX versions_by_mac ON versions (mac);
  CREATE INDEX versions_uncompared ON versions (stored) WHERE uncompared = 1;
  CREATE TABLE setters (term TEXT, stored INT, PRIMARY KEY (term, stored)) WITHOUT ROWID;
  CREATE TABLE key_sets (keys TEXT PRIMARY KEY) WITHOUT ROWID;
  CREATE TABLE same_values (mac TEXT, other TEXT, position INT, PRIMARY KEY (mac, other)) WITHOUT ROWID;

  CREATE TABLE policies (name TEXT, scope TEXT, began INT, ended INT, pull TEXT, PRIMARY KEY (name, scope, began)) WITHOUT ROWID;

  CREATE TABLE changes (subject TEXT, effective INT, position INT, PRIMARY KEY (subject, effective)) WITHOUT ROWID;
  CREATE TABLE staged (position INTEGER PRIMARY KEY, staging TEXT, type TEXT, event TEXT, effective INT);
  CREATE INDEX staged_waiting ON staged (position) WHERE event IS NOT NULL;
  CREATE INDEX staged_by_effect ON staged (effective) WHERE effective IS NOT NULL;

  CREATE TABLE acceptances (finding TEXT, position INT, until INT, reason TEXT, actor TEXT, PRIMARY KEY (finding, position));
`;
