import { commands } from "./commands.js";
import { carryOut } from "./program.js";

await carryOut(commands);
