const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("psllite").get("command");
  const files = { documentSelector: [{ language: "psl" }] };
  client = new LanguageClient("psllite", "psllite", { command, args }, files);
  return client.start();
};

exports.deactivate = () => client?.stop();
