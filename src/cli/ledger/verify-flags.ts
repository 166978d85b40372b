export type VerifyFlags = {
  readonly key?: string;
  readonly since?: string;
  readonly quick?: boolean;
  readonly store?: string;
  readonly secretMasterKey?: string;
  readonly masterKeyCommand?: string;
};
