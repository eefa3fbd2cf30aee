import { window, workspace, type ExtensionContext } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  const command: string = workspace.getConfiguration("accel").get("path", "accelc");
  // A file that is not open can still be imported by one that is.
  const watcher = workspace.createFileSystemWatcher("**/*.accel");
  context.subscriptions.push(watcher);
  client = new LanguageClient(
    "accel",
    "accelc",
    { command, args: ["lsp"] },
    {
      documentSelector: [
        { scheme: "file", language: "accel" },
        { scheme: "untitled", language: "accel" },
        { scheme: "file", language: "yaml" },
        { scheme: "file", language: "shellscript" },
      ],
      synchronize: { fileEvents: watcher },
    },
  );
  try {
    await client.start();
  } catch {
    client = undefined;
    void window.showErrorMessage(`Cannot run \`${command} lsp\`. Install accelc, or name it in the setting accel.path.`);
  }
}

export async function deactivate(): Promise<void> {
  await client?.stop();
}
