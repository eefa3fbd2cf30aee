import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { window, workspace, type ExtensionContext } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  const command: string = workspace.getConfiguration("accel").get("path", "accelc");
  try {
    // The client itself would only say that it could not connect.
    await promisify(execFile)(command, ["--version"]);
  } catch {
    void window.showErrorMessage(`Cannot run ${command}. Install accelc, or name it in the setting accel.path.`);
    return;
  }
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
  await client.start();
}

export async function deactivate(): Promise<void> {
  await client?.stop();
}
