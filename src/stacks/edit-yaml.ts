import { type Document, isCollection, parseDocument, Scalar, stringify } from "yaml";

type YamlPath = readonly (string | number)[];
export type YamlEdit = readonly [path: YamlPath, value: unknown];

/** Text that any YAML reader would give back as it is: `007` and `no` get quotes. */
export function asText(value: string): Scalar<string> {
  const isPlain = stringify(value, { version: "1.1", lineWidth: 0 }) === `${value}\n`;
  return Object.assign(new Scalar(value), { type: isPlain ? Scalar.PLAIN : Scalar.QUOTE_DOUBLE });
}

/** What a file that compiles holds at a path, as it is written there. */
export function yamlData(text: string | undefined, path: YamlPath): unknown {
  const document = parseDocument(text ?? "", { schema: "failsafe" });
  const node = isCollection(document.contents) ? document.getIn(path) : undefined;
  return isCollection(node) ? node.toJS(document) : node;
}

/** Sets each path in a file that compiles, or removes it if its value is undefined. Comments and order stay. */
export function editYaml(text: string, edits: readonly YamlEdit[]): string {
  if (edits.length === 0) return text;
  const document: Document = parseDocument(text, { schema: "failsafe" });
  if (!isCollection(document.contents)) document.contents = document.createNode({});
  for (const [path, value] of edits) {
    if (value === undefined) {
      document.deleteIn(path);
      continue;
    }
    for (const parent of path.slice(1).map((_, depth) => path.slice(0, depth + 1))) {
      // A key with nothing after it reads as empty text.
      if (!isCollection(document.getIn(parent))) document.setIn(parent, document.createNode({}));
    }
    const isNames = Array.isArray(value) && value.every((item) => typeof item === "string");
    document.setIn(path, document.createNode(value, { flow: isNames }));
  }
  const edited = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  return text.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited;
}
