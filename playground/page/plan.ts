// One workload of the plan: its hardware, the bar of its memory, and its speed, time and cost.
import { count, element } from "./elements";
import type { Workload } from "./types";

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

function gib(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

function duration(seconds: number): string {
  const hours: number = seconds / 3600;
  if (hours < 1) return `${Math.ceil(seconds / 60)} minutes`;
  return hours < 48 ? `${hours.toFixed(1)} hours` : `${(hours / 24).toFixed(1)} days`;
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

function figures({ estimate, memory, cost_per_hour }: Workload): HTMLElement {
  const list: HTMLElement = element("dl", "");
  const add = (name: string, figure: number | null | undefined, show: (figure: number) => string): void => {
    if (figure != null) list.append(element("div", "", element("dt", "", name), element("dd", "", show(figure))));
  };
  if (estimate.memory_bytes === null) {
    add("Memory, at least", memory?.needed_bytes, (bytes) => `${gib(bytes)} of ${gib(memory?.available_bytes ?? 0)}`);
  }
  add("Memory, estimated", estimate.memory_bytes, (bytes) => `${gib(bytes)} of ${gib(estimate.available_bytes ?? 0)}`);
  add("Tokens a second", estimate.tokens_per_second, (speed) => `about ${threeDigits.format(speed)}`);
  add("Time", estimate.seconds, (seconds) => `about ${duration(seconds)}`);
  add("Cost", estimate.cost, (cost) => `about $${threeDigits.format(cost)}`);
  add("A million tokens", estimate.cost_per_million_tokens, (cost) => `about $${threeDigits.format(cost)}`);
  add("An hour", cost_per_hour, dollars.format);
  return list;
}

export function workloadCard(workload: Workload): HTMLElement {
  const { name, role, kind, accelerator, machine_type, network, chips, nodes, slices, replicas, estimate } = workload;
  const hardware: (string | false | null)[] = [
    kind,
    `${chips > 0 ? `${chips} × ` : ""}${accelerator} on ${count(nodes, "node")}`,
    slices * replicas > 1 && `${slices * replicas} times`,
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
  );
}
