import { Automaton } from "./automaton.js";
import { Escapes } from "./escapes.js";
import { base64Forms, derivedFromBytesMin, hexForms, plainForms } from "./forms.js";
import { Prefilter, startBytes } from "./prefilter.js";
import { exact, type Marking } from "./trie.js";

/** Forms hold these even when their value does not. */
const addedCharacters = Buffer.from("+/=-_\r");

const inText: Marking = { ...exact, escapes: true };
const inBase64: Marking = { escapes: true, wrapsAfter: 1 };
const inHex: Marking = { escapes: false, wrapsAfter: 2 };

/** All that is looked for in output, shared by every stream of one masker. */
export class Patterns {
  readonly automaton = new Automaton();
  readonly escapes = new Escapes();
  readonly prefilter = new Prefilter();

  add(value: Buffer): void {
    this.escapes.learn(addedCharacters);
    this.escapes.learn(value);
    this.addForms(plainForms(value), value.length < derivedFromBytesMin ? exact : inText);
    this.addForms(base64Forms(value), inBase64);
    this.addForms(hexForms(value), inHex);
  }

  private addForms(forms: Buffer[], marking: Marking): void {
    for (const form of forms) {
      this.automaton.add(form, marking);
      // A short value can match with an escape too, where it starts as a longer one does and so shares its marks.
      const starts =
        marking === inHex ? [form.toString("latin1", 0, startBytes)] : this.escapes.printedStarts(form, startBytes);
      for (const start of starts) this.prefilter.add(Buffer.from(start, "latin1"));
    }
  }
}
