export { Masker } from "./masker.js";
export type { MaskingStream } from "./stream.js";
