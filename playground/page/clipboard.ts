// Buttons that copy. Where the browser has no clipboard or refuses it, the text is shown to be copied by hand.
import { byId } from "./elements";

const CONFIRMATION_MILLISECONDS = 1500;

export function copyOnClick(id: string, textToCopy: () => string): void {
  const control: HTMLElement = byId(id);
  const label: string | null = control.textContent;
  control.addEventListener("click", async () => {
    const text: string = textToCopy();
    try {
      await navigator.clipboard.writeText(text);
      control.textContent = "Copied";
      window.setTimeout(() => (control.textContent = label), CONFIRMATION_MILLISECONDS);
    } catch {
      const field = byId<HTMLTextAreaElement>("to-copy");
      field.value = text;
      byId<HTMLDialogElement>("by-hand").showModal();
      field.select();
    }
  });
}
