const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("constrained").get("command"), args: ["lsp"] };
  client = new LanguageClient("constrained", server, {
    documentSelector: ["kbnf", "gbnf", "lark"],
    synchronize: { fileEvents: workspace.createFileSystemWatcher("**/*.{kbnf,gbnf,lark}") },
  });
  return client.start();
};

exports.deactivate = () => client?.stop();
