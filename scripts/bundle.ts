/**
 * Bundles each `lambda/NAME.ts` into `assets/NAME/index.js`, and `cli/index.ts` into `assets/cli/index.js`.
 *
 * A module of ours that is loaded with `import()` becomes a file of its own beside the entry, because Node has to
 * read and scan all of a file before it runs any of it. Such files share no module state with one another.
 */
import * as fs from 'node:fs';
import * as path from 'node:path';
import { build, type Plugin } from 'esbuild';
import { licencesOf } from './licences';

const root = path.join(__dirname, '..');
const assets = path.join(root, 'assets');

/**
 * The SDK's index files build middleware as they load.
 * Unless those calls are marked pure, a bundle keeps all that they lead to.
 */
const pureMiddleware: Plugin = {
  name: 'pure-middleware',
  setup: (plugin) => plugin.onLoad({ filter: /@smithy[\\/]core[\\/]dist-es[\\/]submodules[\\/][\w-]+[\\/]index\.js$/ }, ({ path: file }) => (
    { contents: fs.readFileSync(file, 'utf8').replace(/= (?=bind\w+\()/g, '= /* @__PURE__ */ ') }
  )),
};

/** No call of ours streams events. While this lazy import is bundled, nothing that it leads to can be shaken out. */
const noEventStreams: Plugin = {
  name: 'no-event-streams',
  setup: (plugin) => plugin.onResolve({ filter: /^@smithy\/core\/event-streams$/ }, ({ kind }) => (
    kind === 'dynamic-import' ? { external: true } : undefined
  )),
};

/** Returns the source files of which something went into the bundle. */
async function bundle(entry: string, outdir: string): Promise<string[]> {
  const used: string[] = [];
  const files = new Map([[entry, 'index.js']]);
  /** Queues a source to be bundled apart, and returns the path by which its neighbours load it. */
  const apart = (source: string, name: string) => `./${files.set(source, name.replace(/\.ts$/, '.js')).get(source)}`;
  const lazyFiles = (current: string): Plugin => ({
    name: 'lazy-files',
    setup: (plugin) => {
      plugin.onResolve({ filter: /^\./ }, async ({ kind, importer, path: target, resolveDir }) => {
        if (kind === 'require-call' && /\.(reader|step)\.js$/.test(target)) return { path: target, external: true };
        if (kind !== 'dynamic-import' || importer.includes('node_modules')) return undefined;
        const source = (await plugin.resolve(target, { kind: 'import-statement', resolveDir })).path;
        return { path: apart(source, path.relative(root, source).split(path.sep).slice(1).join('-')), external: true };
      });
      // Readers and steps are imported by a computed name, for which esbuild loads each file that matches.
      plugin.onLoad({ filter: /\.(reader|step)\.ts$/ }, ({ path: source }) => (source === current
        ? undefined
        : { contents: `module.exports = require('${apart(source, path.basename(source))}');` }));
    },
  });
  for (const [source, name] of files) {
    const { metafile } = await build({
      absWorkingDir: root,
      entryPoints: [source],
      outfile: path.join(outdir, name),
      bundle: true,
      minify: true,
      platform: 'node',
      target: 'node26',
      // ES modules can be tree-shaken, and require() skips the start-up of Node's module loader.
      mainFields: ['module', 'main'],
      conditions: ['module'],
      supported: { 'dynamic-import': false },
      legalComments: 'none',
      logLevel: 'warning',
      metafile: true,
      plugins: [lazyFiles(source), pureMiddleware, noEventStreams],
    });
    const inputs = Object.values(metafile.outputs).flatMap((output) => Object.entries(output.inputs));
    used.push(...inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([input]) => input));
  }
  return used;
}

async function main(): Promise<void> {
  fs.rmSync(assets, { recursive: true, force: true });
  const entries = fs.readdirSync(path.join(root, 'lambda'))
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [path.join('lambda', file), path.basename(file, '.ts')])
    .concat([[path.join('cli', 'index.ts'), 'cli']]);
  const used = await Promise.all(
    entries.map(([entry, name]) => bundle(path.join(root, entry), path.join(assets, name))),
  );
  // Beside the bundles, so that a new notice changes no asset's hash.
  fs.writeFileSync(path.join(assets, 'THIRD-PARTY-LICENSES.txt'), licencesOf(used.flat(), root));
}

void main();
