/** The TypeScript in the docs compiles, in the fixture that jsii-rosetta gives the README. */
import * as fs from 'node:fs';
import * as path from 'node:path';
import ts from 'typescript';
import { ROOT } from './shell';

const read = (file: string) => fs.readFileSync(path.join(ROOT, file), 'utf8');
const IMPORT = /^import [^;]+;\n/gm;
const NAMES = /(?<=\{)[^}]+(?=\})|(?<=\* as )\w+/;
const namesIn = (statement: string) => NAMES.exec(statement)?.[0].match(/\w+/g) ?? [];

/**
 * A snippet that exports, or is marked `nofixture`, is a file of its own.
 * The imports of any other take the place of the fixture's.
 */
function asFile(code: string, marks: string): string {
  if (/^export /m.test(code) || marks.includes('nofixture')) return code;
  const imports = code.match(IMPORT) ?? [];
  const taken = imports.flatMap(namesIn);
  const fixture = read('rosetta/default.ts-fixture').replace(IMPORT, (statement) => {
    const left = namesIn(statement).filter((name) => !taken.includes(name));
    return left.length > 0 ? statement.replace(NAMES, left.join(', ')) : '';
  });
  return imports.join('') + fixture.replace('/// here', () => code.replace(IMPORT, ''));
}

/** Each snippet is named for its page and line. */
function errorsIn(pages: Record<string, string>): string[] {
  const files = new Map(
    Object.entries(pages).flatMap(([page, text]) =>
      [...text.matchAll(/^```(?:ts|typescript)\b(.*)\n([^]*?)^```/gm)].map(
        ({ 1: marks, 2: code, index }) =>
          [path.join(ROOT, `${page}-${text.slice(0, index).split('\n').length}.ts`), asFile(code, marks)] as const,
      )),
  );
  const config = ts.getParsedCommandLineOfConfigFile(path.join(ROOT, 'tsconfig.check.json'), {}, ts.sys as any)!;
  const options = { ...config.options, noUnusedLocals: false, noUnusedParameters: false, types: ['node', 'jest'] };
  const host = { ...ts.createCompilerHost(options) };
  const { getSourceFile } = host;
  host.getSourceFile = (name, target) =>
    files.has(name) ? ts.createSourceFile(name, files.get(name)!, target) : getSourceFile(name, target);
  const program = ts.createProgram([...files.keys()], options, host);
  return [...files.keys()].map((name) => program.getSourceFile(name)!)
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
    .map(({ file, messageText }) => `${path.relative(ROOT, file!.fileName)}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`);
}

test('every TypeScript snippet in the docs compiles, and a wrong one does not', () => {
  const pages = [
    'README.md',
    ...fs
      .readdirSync(path.join(ROOT, 'docs'))
      .filter((file) => file.endsWith('.md'))
      .map((file) => `docs/${file}`),
  ];
  const wrong = '```ts\nProtection.taged("keep");\n```';
  expect(errorsIn({ ...Object.fromEntries(pages.map((page) => [page, read(page)])), wrong })).toEqual([
    expect.stringMatching(/^wrong-1.ts: Property 'taged'/),
  ]);
}, 180_000);

test.each([
  ['test/examples/without-bundle-hashes.ts', /export function [^]+/],
  ['examples/python/test_workers_stack.py', /def without_bundle_hashes[^]+?text\)\)\n/],
])('the docs show the masking that %s uses', (file, masking) => {
  expect(read('docs/testing-your-app.md')).toContain(masking.exec(read(file))![0]);
});
