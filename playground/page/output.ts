// The built files, in bundles that can each be given to one kubectl or one sbatch.
import { EditorView } from "@codemirror/view";
import { outputState } from "./editor";
import { byId, count } from "./elements";
import type { BuiltFile } from "./types";

/** A browser draws no more than this without stalling. */
const MOST_SHOWN = 50;

const view = new EditorView({ parent: byId("output"), state: outputState("") });
const menu = byId<HTMLSelectElement>("files");
let bundles = new Map<string, BuiltFile[]>();

function bundleOf({ path }: BuiltFile, clusters: string[]): string {
  if (path.endsWith(".sbatch")) return path;
  const folder: string = path.split("/")[0];
  return clusters.includes(folder) ? `the manifests for ${folder}` : "the manifests";
}

function draw(): void {
  const files: BuiltFile[] = bundles.get(menu.value) ?? [];
  const left: number = files.length - MOST_SHOWN;
  const more: string = left > 0 ? `# Not shown here: ${count(left, "more file")}. Copy gives them all.\n` : "";
  view.setState(outputState(files.slice(0, MOST_SHOWN).map((file) => file.text).join("") + more));
}

export function showFiles(files: BuiltFile[], clusters: string[]): void {
  const chosen: string = menu.value;
  bundles = new Map();
  for (const file of files) {
    const name: string = bundleOf(file, clusters);
    if (!bundles.has(name)) bundles.set(name, []);
    bundles.get(name)?.push(file);
  }
  const options = document.createDocumentFragment();
  for (const [name, all] of bundles) options.append(new Option(all.length > 1 ? `${name} (${all.length} files)` : all[0].path, name));
  menu.replaceChildren(options);
  if (bundles.has(chosen)) menu.value = chosen;
  menu.disabled = bundles.size < 2;
  draw();
}

export function chosenText(): string {
  return (bundles.get(menu.value) ?? []).map((file) => file.text).join("");
}

menu.addEventListener("change", draw);
