/** Saves the compiled API in `.api/`, as the one that `npm run compat` holds later changes to. */
import * as fs from 'node:fs';
import * as path from 'node:path';

const root = path.join(__dirname, '..');
const read = (file: string) => JSON.parse(fs.readFileSync(path.join(root, file), 'utf8'));

/** What would churn in review, and is no part of the API. Of the docs, only stability is. */
function onlyApi(key: string, value: unknown): unknown {
  if (['readme', 'locationInModule', 'dependencyClosure'].includes(key)) return undefined;
  if (key !== 'docs') return value;
  const { stability, deprecated, subclassable } = value as Record<string, unknown>;
  return { stability, deprecated, subclassable };
}

function save(file: string, content: unknown): void {
  fs.mkdirSync(path.join(root, '.api'), { recursive: true });
  fs.writeFileSync(path.join(root, '.api', file), `${JSON.stringify(content, onlyApi, 1)}\n`);
}

save('.jsii', read('.jsii'));
// jsii-diff finds the types that the API takes from the CDK through this file.
const { peerDependencies } = read('package.json');
save('package.json', { private: true, jsii: {}, peerDependencies });
