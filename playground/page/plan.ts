// The plan, as a card for each workload: its hardware, the bar of its memory, and its speed, time and cost.
import { count, element, prose } from "./elements";
import type { Plan, Total, Workload } from "./types";

/** A browser draws no more than this without stalling. */
const MOST_CARDS = 20;

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

function gib(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

function duration(seconds: number): string {
  if (seconds < 59.5) return count(Math.max(1, Math.round(seconds)), "second");
  if (seconds < 59.5 * 60) return count(Math.round(seconds / 60), "minute");
  const hours: number = seconds / 3600;
  return hours < 48 ? count(Number(hours.toFixed(1)), "hour") : count(Number((hours / 24).toFixed(1)), "day");
}

/** An estimate has three digits, but money is not written as $4.5. */
function money(amount: number): string {
  return amount >= 0.1 && amount < 100 ? dollars.format(amount) : `$${threeDigits.format(amount)}`;
}

function figure(name: string, text: string): HTMLElement {
  return element("div", "", element("dt", "", name), element("dd", "", text));
}

function memoryBar(parts: Record<string, number>, needed: number, available: number): HTMLElement[] {
  const present = Object.entries(parts).filter(([, bytes]) => bytes > 0);
  const names: string[] = present.map(([part, bytes]) => `${part.replace("kv_cache", "KV cache")} ${gib(bytes)}`);
  const bar: HTMLElement = element("div", "memory");
  for (const [part, bytes] of present) {
    bar.appendChild(element("i", part)).style.width = `${(100 * bytes) / Math.max(needed, available)}%`;
  }
  bar.role = "img";
  bar.ariaLabel = `Memory: ${names.join(", ")}`;
  return [bar, element("div", "legend", ...present.map(([part], index) => element("span", "", element("i", part), names[index])))];
}

function figures({ estimate, memory, cost_per_hour, runs, replicas }: Workload): HTMLElement {
  const list: HTMLElement = element("dl", "");
  const add = (name: string, value: number | null | undefined, show: (value: number) => string): void => {
    if (value != null) list.append(figure(name, show(value)));
  };
  const ofAll: string = runs > 1 ? ` of all ${runs} runs` : "";
  const ofEach: string = runs > 1 ? ", each run" : replicas > 1 ? ", each replica" : "";
  if (estimate.memory_bytes === null) {
    add("Memory of a device, at least", memory?.needed_bytes, (bytes) => `${gib(bytes)} of ${gib(memory?.available_bytes ?? 0)}`);
  }
  add("Memory of a device", estimate.memory_bytes, (bytes) => `about ${gib(bytes)} of ${gib(estimate.available_bytes ?? 0)}`);
  add(`Tokens a second${ofEach}`, estimate.tokens_per_second, (speed) => `about ${threeDigits.format(speed)}`);
  add(`Time${ofAll}`, estimate.seconds, (seconds) => `about ${duration(seconds)}`);
  add(`Cost${ofAll}`, estimate.cost, (cost) => `about ${money(cost)}`);
  add("Cost of a million tokens", estimate.cost_per_million_tokens, (cost) => `about ${money(cost)}`);
  add("Cost of an hour", cost_per_hour, dollars.format);
  return list;
}

function workloadCard(workload: Workload): HTMLElement {
  const { name, role, kind, accelerator, machine_type, network, chips, nodes, slices, replicas, estimate } = workload;
  const hardware: (string | false | null)[] = [
    kind,
    `${chips > 0 ? `${chips} × ` : ""}${accelerator} on ${count(nodes, "node")}`,
    slices * replicas > 1 && `${slices * replicas} of these at once`,
    machine_type,
    network,
  ];
  const { parts, memory_bytes, available_bytes } = estimate;
  return element(
    "article",
    "",
    element("h2", "", role === null ? name : `${name}/${role}`),
    element("p", "quiet", hardware.filter(Boolean).join(" · ")),
    ...(parts && memory_bytes && available_bytes ? memoryBar(parts, memory_bytes, available_bytes) : []),
    figures(workload),
    ...estimate.caveats.map((caveat) => element("p", "quiet", `Note: ${caveat}.`)),
    ...estimate.unknown.map((lacking) => prose("quiet", `More can be estimated with ${lacking}.`)),
  );
}

function totalCard({ name, seconds, cost, without }: Total): HTMLElement {
  const bound: string = without.length > 0 ? "at least" : "about";
  const list: HTMLElement = element("dl", "", figure("Time", `${bound} ${duration(seconds)}`));
  if (cost !== null) list.append(figure("Cost", `${bound} ${money(cost)}`));
  return element("article", "", element("h2", "", `${name}, with all its roles`), list);
}

export function planCards({ workloads, totals }: Plan): HTMLElement[] {
  const cards: HTMLElement[] = [...workloads.slice(0, MOST_CARDS).map(workloadCard), ...totals.slice(0, MOST_CARDS).map(totalCard)];
  const left: number = workloads.length - MOST_CARDS;
  return left > 0 ? [...cards, element("p", "quiet", `Not shown here: ${count(left, "more workload")}.`)] : cards;
}
