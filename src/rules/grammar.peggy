// TXCL. The tree's types are in syntax.ts, and parse.ts supplies `options`.

{{
  const escapes = { '"': '"', "\\": "\\", n: "\n", r: "\r", t: "\t" };
}}

{
  let depth = 0;

  function here() {
    const { line, column } = location().start;
    return { line, column };
  }

  function pathOf(path) {
    if (path.length > options.pathSegmentsMax) error(`a path has over ${options.pathSegmentsMax} segments`);
    return { type: "path", path, at: here() };
  }

  function group(type, operands) {
    return operands.length === 1 ? operands[0] : { type, operands };
  }
}

Rule = _ @(@Clause _)*

Clause
  = WHEN _ condition:("*" { return { type: "all", operands: [] }; } / Any)
    { return { type: "WHEN", condition, at: here() }; }
  / type:(SET / EMIT) _ assignments:Assignment|1.., Gap| LastComma
    { return { type, assignments, at: here() }; }
  / WITH _ assignments:Parameter|1.., Gap| LastComma
    { return { type: "WITH", assignments, at: here() }; }
  / SELECT _ selections:("*" { return []; } / @Selection|1.., Gap| LastComma)
    { return { type: "SELECT", selections, at: here() }; }
  / PRIORITY _ number:Number
    {
      if (number.isFloat) error("PRIORITY takes a whole number");
      return { type: "PRIORITY", priority: number.value, at: here() };
    }
  / EXEC _ op:(target:String { return { target, targetAt: here() }; })
    { return { type: "EXEC", ...op, at: here() }; }

Assignment = target:Path _ "=" _ value:Value { return { target, value }; }

// The `=` tells a key such as `priority` from the next clause.
Parameter = !(Keyword _ [^=]) target:Key _ "=" _ value:Value { return { target, value }; }

Selection = source:Path target:(_ AS _ @Path)? fallback:(_ DEFAULT _ @Value)? { return { source, target, fallback }; }

Any = operands:All|1.., _ "||" _| { return group("any", operands); }

All = operands:Term|1.., _ ("&&" / ",") _| { return group("all", operands); }

Term
  = "!" Deeper _ operand:Term Shallower { return { type: "not", operand }; }
  / "(" Deeper _ @Any _ ")" Shallower
  / left:Path _ test:Test
    {
      const node = { ...test, left };
      return test.negated ? { type: "not", operand: node } : node;
    }

Test
  = operator:("=~" / "!~") _ right:Pattern { return { type: "match", right, negated: operator === "!~" }; }
  / operator:("==" / "!=" / "<=" / ">=" / "<" / ">") _ right:(Value / MisplacedRegex)
    { return { type: "compare", operator, right }; }

MisplacedRegex = &"/" { error("a regex needs =~ or !~"); }

Pattern = pattern:(Regex / String) { return { type: "regex", pattern, at: here() }; }

Regex "a /regex/"
  = "/" parts:($[^/\\\n]+ / "\\/" { return "/"; } / $("\\" [^\n]))* end:"/"?
    { return end ? parts.join("") : error("this regex has no closing /"); }

Value = Path / Call / Literal

Call
  = "&" name:FunctionName _ "(" Deeper _ args:Value|.., _ "," _| LastComma _ ")" Shallower
    { return { type: "call", name, args, at: here() }; }

Literal = literal:(Number / value:(String / Word / Array) { return { value }; })
  { return { type: "literal", ...literal, at: here() }; }

Array = "[" Deeper _ @Item|.., _ "," _| LastComma _ "]" Shallower

Item
  = literal:Literal { return literal.value; }
  / &[.@&] { error("an array literal holds only literals; use &array(…) for paths and calls"); }

Word "true, false or null"
  = @("true"i { return true; } / "false"i { return false; } / "null"i { return null; }) !NameCharacter

Number "a number"
  = "-"? [0-9]+ fraction:$(("." [0-9]+)? ("e"i [+-]? [0-9]+)?) !(NameCharacter / ".")
    {
      const value = Number(text()) + 0;
      const isFloat = fraction !== "";
      if (isFloat ? !Number.isFinite(value) : !Number.isSafeInteger(value)) {
        error("this number is too large to hold exactly; quote it as a string");
      }
      return { value, isFloat };
    }

String "a \"string\""
  = Quoted
  / "b64" plain:Quoted { return options.base64(plain); }

Quoted
  = '"' parts:($[^"\\]+ / "\\" escaped:. { return escapes[escaped] ?? text(); })* end:'"'?
    { return end ? parts.join("") : error("this string has no closing quote"); }

Path "a path"
  = "." segments:Segments { return pathOf(segments); }
  / "@" segments:Segments { return pathOf([options.reservedKey, ...segments]); }

Key "a key" = "."? segments:Segments { return pathOf(segments); }

Segments = (name:$NameCharacter+ { return options.segmentOf(name); } / Quoted)|1.., "."|

FunctionName "a function name" = $[A-Za-z0-9_]+

NameCharacter = [A-Za-z0-9_-]

// Counting levels here stops the recursion long before the call stack runs out.
Deeper = "" { if (++depth > options.nestingLevelsMax) error(`this is nested over ${options.nestingLevelsMax} levels deep`); }
Shallower = "" { depth--; }

Keyword "a keyword" = WHEN / SET / SELECT / WITH / PRIORITY / EXEC / EMIT
WHEN "WHEN" = "when"i End
SET "SET" = "set"i End { return "SET"; }
SELECT "SELECT" = "select"i End
WITH "WITH" = "with"i End
PRIORITY "PRIORITY" = "priority"i End
EXEC "EXEC" = "exec"i End
EMIT "EMIT" = "emit"i End { return "EMIT"; }
AS "AS" = "as"i End
DEFAULT "DEFAULT" = "default"i End
End = !NameCharacter

Gap = _ ("," _)?
LastComma = (_ ",")?

_ "white space" = ([ \t-\r\u0085\u00a0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]+ / "#" [^\n]*)*
