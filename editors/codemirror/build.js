// Bundles exports.js into the Python package, with the licence of every package that ends up in it.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const vendor = "../../constrained/playground/static/vendor";
const { metafile } = await build({
  entryPoints: ["exports.js"],
  outfile: `${vendor}/codemirror.js`,
  banner: { js: "// CodeMirror 6, built by `make codemirror`. See LICENSE.txt beside this file." },
  bundle: true,
  format: "esm",
  minify: true,
  metafile: true,
});

const folders = Object.keys(metafile.inputs).map(
  (file) => file.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0],
);
const packagesByLicence = new Map();
for (const folder of [...new Set(folders.filter(Boolean))].sort()) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const licence = readFileSync(`${folder}/LICENSE`, "utf8").trim();
  packagesByLicence.set(licence, [...(packagesByLicence.get(licence) ?? []), `${name} ${version}`]);
}
const sections = [...packagesByLicence].map(([licence, names]) => `${names.join("\n")}\n\n${licence}\n`);
writeFileSync(`${vendor}/LICENSE.txt`, sections.join(`\n${"-".repeat(72)}\n\n`));
