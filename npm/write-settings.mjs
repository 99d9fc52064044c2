// Turns the output of `cordon sdk settings`, on stdin, into src/settings.ts, on stdout.
import { json } from "node:stream/consumers";

const camel = (flag) => flag.slice(2).replace(/-(.)/g, (_, letter) => letter.toUpperCase());
// The table gives these words only in its help.
const words = {
  "--mode": ["read-only", "workspace-write", "danger-full-access"],
  "--temp": ["shared", "private"],
};

function typeOf({ flag, kind, value, takes_numbers }) {
  if (kind === "toggle") return ["boolean", "boolean"];
  if (kind === "list")
    return takes_numbers ? ["numbers", "readonly number[]"] : ["list", "readonly string[]"];
  if (takes_numbers) return ["amount", "number | string"];
  const choices = words[flag] ?? (value.includes("|") ? value.split("|") : []);
  return ["string", choices.map((word) => `"${word}"`).join(" | ") || "string"];
}

const rows = await json(process.stdin);
const grants = rows.filter((row) => row.grant).map((row) => ({ ...row, ...row.grant }));
const help = (row) => row.help.replace(/; repeatable$| \(the default\)/, "");
const members = (list) =>
  list.map((row) => `  /** ${help(row)}. */\n  ${camel(row.flag)}?: ${typeOf(row)[1]};\n`).join("");
const table = (list, cell) =>
  JSON.stringify(Object.fromEntries(list.map((row) => [camel(row.flag), cell(row)])));

console.log(`// Generated from cordon's table of settings.
export interface Settings {\n${members(rows)}}
export interface Grants {\n${members(grants)}}
export const settingKinds = ${table(rows, (row) => typeOf(row)[0])} as const;
export const grantKinds = ${table(grants, (row) => typeOf(row)[0])} as const;
/** Each grant's name among a tool's arguments. */
export const grantFields = ${table(grants, (row) => row.field)} as const;`);
