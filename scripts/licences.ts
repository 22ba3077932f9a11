import * as fs from 'node:fs';
import * as path from 'node:path';

/** Licences that allow bundling into an Apache-2.0 package, given their notice. */
const ALLOWED = ['0BSD', 'Apache-2.0', 'BSD-2-Clause', 'BSD-3-Clause', 'ISC', 'MIT', 'MIT-0'];
const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const RULE = '-'.repeat(80);

function noticeOf(folder: string): { title: string; text: string } {
  const { name, version, license } = JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8'));
  if (!ALLOWED.includes(license)) throw new Error(`${name} is bundled, but its licence, ${license}, is not one of ${ALLOWED.join(', ')}.`);
  const files = fs.readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file)).sort();
  const text = files
    .map((file) => fs.readFileSync(path.join(folder, file), 'utf8').replace(/\r/g, '').trim())
    .join('\n\n');
  return { title: `${name} ${version} (${license})`, text: text || 'No licence file comes with the packages above. Their terms are those of the licence named.' };
}

/**
 * The notices of the packages that these files come from, with each distinct text once.
 * Paths are esbuild's: relative to `root`, with forward slashes.
 */
export function licencesOf(inputs: Iterable<string>, root: string): string {
  const folders = new Set([...inputs].flatMap((input) => PACKAGE_FOLDER.exec(input)?.[0] ?? []));
  const notices = [...folders]
    .map((folder) => noticeOf(path.resolve(root, folder)))
    .sort((a, b) => a.title.localeCompare(b.title, 'en'));
  const titlesOf = new Map<string, Set<string>>();
  for (const { title, text } of notices) titlesOf.getOrInsert(text, new Set()).add(title);
  const sections = [...titlesOf].map(([text, titles]) => [RULE, ...titles, '', text, ''].join('\n'));
  return ['The bundles in this folder include code from the packages below.\n', ...sections].join('\n');
}
