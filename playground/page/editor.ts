// CodeMirror, with the language's colours and the compiler's findings.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { lintKeymap, setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { EditorState, type Extension, type Text } from "@codemirror/state";
import { drawSelection, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Mode } from "./modes";
import type { Finding, Place } from "./types";

const accel = StreamLanguage.define<{ closing: string | null }>({
  startState: () => ({ closing: null }),
  languageData: { commentTokens: { line: "#" } },
  token(stream, state): string | null {
    const opening = state.closing === null ? stream.match(/^("""|''')/) : null;
    if (Array.isArray(opening)) state.closing = opening[0];
    if (state.closing !== null) {
      if (stream.skipTo(state.closing) && stream.match(state.closing)) state.closing = null;
      else stream.skipToEnd();
      return "string";
    }
    if (stream.match(/^(#|\/\/).*/)) return "comment";
    if (stream.match(/^"(\\.|[^"\\])*"?/) || stream.match(/^'[^']*'?/)) return "string";
    if (stream.match(/^(\d[\w.]*|(true|false|null)\b)/)) return "number";
    if (stream.match(/^\w+(?=\s*\+?=(?!=))/)) return "propertyName";
    if (stream.match(/^((for|in|if|then|else|let|param|self)\b|\w+(?=\s+["{]))/)) return "keyword";
    if (!stream.match(/^\w+/)) stream.next();
    return null;
  },
});

const LANGUAGES: Record<Mode, Extension> = { accel, yaml: yaml(), sbatch: [], log: [] };

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--accent)", fontWeight: "600" },
  { tag: tags.string, color: "var(--string)" },
  { tag: tags.number, color: "var(--number)" },
  { tag: tags.propertyName, color: "var(--field)" },
  { tag: [tags.comment, tags.meta], color: "var(--quiet)" },
]);

const theme = EditorView.theme({
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.6 var(--mono)" },
  ".cm-content": { padding: "10px 0" },
  ".cm-gutters": { background: "var(--pane)", color: "var(--quiet)", border: "none", padding: "0 4px 0 8px" },
  ".cm-cursor": { borderColor: "var(--text)" },
  ".cm-selectionBackground": { background: "var(--selected) !important" },
  ".cm-tooltip, .cm-panels": { background: "var(--pane)", color: "var(--text)", borderColor: "var(--line)" },
});

function stateOf(text: string, label: string, more: Extension[]): EditorState {
  const labelled = EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" });
  return EditorState.create({ doc: text, extensions: [theme, syntaxHighlighting(colours), lineNumbers(), labelled, more] });
}

/** Tab is left to the browser, so that the keyboard can always leave the editor. */
export function sourceState(text: string, mode: Mode, onChange: () => void): EditorState {
  return stateOf(text, "Source", [
    LANGUAGES[mode],
    history(),
    drawSelection(),
    bracketMatching(),
    EditorView.lineWrapping,
    keymap.of([...defaultKeymap, ...historyKeymap, ...lintKeymap]),
    EditorView.updateListener.of((update) => update.docChanged && onChange()),
  ]);
}

export function outputState(text: string): EditorState {
  return stateOf(text, "Output", [yaml(), EditorState.readOnly.of(true)]);
}

/** The compiler counts characters, and CodeMirror the units of UTF-16. */
function offset(text: Text, line: number, column: number): number {
  const row = text.line(Math.min(line, text.lines));
  return row.from + [...row.text].slice(0, column - 1).join("").length;
}

function rangeOf(text: Text, place: Place): { from: number; to: number } {
  return { from: offset(text, place.line, place.column), to: offset(text, place.end_line, place.end_column) };
}

export function underline(view: EditorView, findings: Finding[]): void {
  const marks: Diagnostic[] = findings.map((finding) => ({
    ...rangeOf(view.state.doc, finding),
    severity: finding.severity === "note" ? "info" : finding.severity,
    message: finding.message,
  }));
  view.dispatch(setDiagnostics(view.state, marks));
}

export function reveal(view: EditorView, finding: Finding): void {
  const { from, to } = rangeOf(view.state.doc, finding);
  view.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
  view.focus();
}

export function applyFix(view: EditorView, finding: Finding): void {
  const edits = finding.fix?.edits ?? [];
  view.dispatch({ changes: edits.map((edit) => ({ ...rangeOf(view.state.doc, edit), insert: edit.text })) });
  view.focus();
}
