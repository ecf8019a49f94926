// Lists through the TypeScript SDK, reads and writes if it is given a folder, and prints one line for each.
// Usage: node client.mjs NPM_FOLDER v1|v2|v2-modern URL KEY [FOLDER]
import { createRequire } from "node:module";

const [modules, flavour, url, key, folder] = process.argv.slice(2);
const require = createRequire(modules + "/");
const { Client, StreamableHTTPClientTransport } =
  flavour === "v1"
    ? { ...require("@modelcontextprotocol/sdk/client/index.js"), ...require("@modelcontextprotocol/sdk/client/streamableHttp.js") }
    : require("@modelcontextprotocol/client");

const client = new Client({ name: "test", version: "1" }, flavour === "v2-modern" ? { versionNegotiation: { mode: "auto" } } : {});
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${key}` } } }));

const options = { onprogress: (progress) => console.log("progress:", progress.message) };
async function call(name, args) {
  const params = { name, arguments: args };
  const result = await (flavour === "v1" ? client.callTool(params, undefined, options) : client.callTool(params, options));
  console.log(`${name}:`, result.isError ? "error" : "ok", result.content[0].text);
}

console.log("tools:", (await client.listTools()).tools.map((tool) => tool.name).join(" "));
if (folder) {
  await call("up_read_text_file", { path: `${folder}/hello.txt` });
  await call("up_write_file", { path: `${folder}/new.txt`, content: flavour });
}
await client.close();
