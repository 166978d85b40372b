import { Markup } from "./html.js";

export const style = new Markup(`
@page { margin: 16mm 14mm; @bottom-right { content: counter(page) " / " counter(pages); font: 8pt sans-serif; } }
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 1100px; margin: 2.5em auto; padding: 0 1.5em; }
h1 { font-size: 2em; margin: 0; }
h2 { font-size: 1.25em; margin: 1.8em 0 .2em; break-after: avoid; }
p { margin: .3em 0 .7em; }
.about { color: #505a6b; break-after: avoid; }
.warning { border-left: 4px solid #b3261e; padding: .4em .8em; }
table { width: 100%; border-collapse: collapse; font-size: .92em; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3em 1em .3em 0; border-bottom: 1px solid #d8dde5; unicode-bidi: isolate; }
thead th { border-bottom: 1.5px solid #1c2330; }
th::first-letter { text-transform: uppercase; }
tr, pre, .together { break-inside: avoid; }
.long { overflow-wrap: anywhere; }
.time, .decision { white-space: nowrap; }
.facts th { width: 11em; }
.figures { display: flex; gap: .8em; align-items: center; margin: .8em 0; }
.figures div { flex: 1; border: 1px solid #d8dde5; border-radius: 6px; padding: .5em .8em; color: #505a6b; }
.figures b { display: block; font-size: 1.7em; color: #1c2330; }
.signature td { height: 2.6em; }
pre { font-size: .85em; white-space: pre-wrap; overflow-wrap: anywhere; border: 1px solid #d8dde5; border-radius: 6px; padding: .7em; }
@media print { body { font-size: 8.5pt; max-width: none; margin: 0; padding: 0; } .time { white-space: normal; min-width: 6em; } }
`);
