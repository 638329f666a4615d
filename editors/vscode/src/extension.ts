import { workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(): Promise<void> {
  const command = workspace.getConfiguration("wesClient").get<string>("path", "wes");
  const fileEvents = workspace.createFileSystemWatcher("**/*.{s,S,asm,inc,k816,kk,k65,toml,cfg,ld}");
  client = new LanguageClient(
    "wesClient",
    "wes",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "wes" }], synchronize: { configurationSection: "wes", fileEvents } },
  );
  await client.start();
}

export async function deactivate(): Promise<void> {
  await client?.stop();
}
