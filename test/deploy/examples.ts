import * as fs from 'node:fs';
import * as path from 'node:path';
import { ROOT } from '../packaging/shell';

const FOLDER = path.join(ROOT, 'examples');

/** Each TypeScript example, with the name that its app gives its stack. */
export const EXAMPLE_STACKS = fs.readdirSync(FOLDER)
  .filter((example) => fs.existsSync(path.join(FOLDER, example, 'stack.ts')))
  .map((example) => {
    const [, stackName] = /new \w+Stack\(.*?'(\w+)'/.exec(
      fs.readFileSync(path.join(FOLDER, example, 'app.ts'), 'utf8'),
    )!;
    return { example, stackName };
  });
