/**
 * The file that holds the bytecode of `txco run` for this Node. V8 would take that of another platform, or of a Node
 * with other patches to the same V8, and may then crash.
 */
export const bytecodeFile = `run.${process.version}-${process.platform}-${process.arch}.cache`;
