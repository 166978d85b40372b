export { terminalText } from "../../system/terminal-text.js";
