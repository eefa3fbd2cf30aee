// Builds elements. Whatever a user wrote goes in as a text node, never as markup.

export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made: HTMLElement = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function button(label: string, onClick: () => void): HTMLElement {
  const made: HTMLElement = element("button", "", label);
  made.addEventListener("click", onClick);
  return made;
}

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

/** A message, with what stands in backticks as code. */
export function prose(className: string, text: string): HTMLElement {
  return element("p", className, ...text.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part)));
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
