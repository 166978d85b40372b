import type { Grants } from "./grants.js";
import type { Handovers } from "./handovers.js";
import type { Hands } from "./hands.js";
import type { Postings } from "./postings.js";
import type { Profiles } from "./profiles.js";
import type { Sql } from "./sql.js";

/** The parts of an audit index that its folds write to. */
export interface IndexTables {
  readonly sql: Sql;
  readonly postings: Postings;
  readonly profiles: Profiles;
  readonly grants: Grants;
  readonly handovers: Handovers;
  readonly hands: Hands;
}
