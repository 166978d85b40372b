export type VerifyFlags = {
  readonly key?: string;
  readonly since?: string;
  readonly quick?: boolean;
  readonly witness?: readonly string[];
  readonly quorum?: number;
  readonly acceptRestore?: boolean;
  readonly acceptOrigin?: string;
  readonly store?: string;
  readonly secretMasterKey?: string;
  readonly masterKeyCommand?: string;
};
