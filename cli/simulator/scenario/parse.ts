/** From the text of a scenario to its fields, with errors that name the file, the line and the field. */
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type Document } from 'yaml';
import type * as z from 'zod';
import { CliError } from '../../errors';
import type { FieldPath, Reject } from './fields';
import { scenarioSchema, type ScenarioFile } from './schema';

const STARTER = 'Run "cdk-scale-in simulate --example" for a scenario to start from';

/** A user's value, short enough for a one-line message. */
export const quoted = (value: string) => `"${value.length > 60 ? `${value.slice(0, 60)}...` : value}"`;

/** Where the field is written or, if it is absent, the nearest field that holds it. */
function offsetOf(document: Document, field: FieldPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of field) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[step as number] : pair?.value;
    const written = pair?.key ?? node;
    if (!isNode(written)) break;
    offset = written.range?.[0] ?? offset;
  }
  return offset;
}

function describeInput(input: unknown): string {
  if (input === undefined) return 'missing';
  if (input === '' || input === null) return 'empty';
  if (typeof input === 'string') return quoted(input);
  return Array.isArray(input) ? `a list of ${input.length}` : 'a set of fields';
}

function rejectIssue(issues: readonly z.core.$ZodIssue[], reject: Reject): never {
  // A newer version explains every other fault, and a misspelt field explains a missing one.
  const issue = issues.find(({ path, input }) => path[0] === 'version' && input !== undefined)
    ?? issues.find(({ code }) => code === 'unrecognized_keys')
    ?? issues[0];
  if (issue.code === 'unrecognized_keys') {
    return reject([...issue.path, issue.keys[0]], 'is not a known field', `The fields here are ${issue.message}`);
  }
  const fix = issue.path.length > 0 ? `Give ${issue.message}` : STARTER;
  return reject(issue.path, `is ${describeInput(issue.input)}`, fix);
}

export function parseScenario(text: string, fileName: string): { file: ScenarioFile; reject: Reject } {
  const lineCounter = new LineCounter();
  const at = (offset: number) => `${fileName}, line ${Math.max(1, lineCounter.linePos(offset).line)}`;
  // Text that is copied from a web page has no-break spaces.
  const source = text.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  // JSON is YAML too.
  const document = parseDocument(source, {
    schema: 'failsafe',
    merge: true,
    lineCounter,
    prettyErrors: false,
    logLevel: 'error',
  });
  const [error] = document.errors;
  if (error) {
    const line = source.split('\n')[lineCounter.linePos(error.pos[0]).line - 1]?.trim();
    const problem = error.code === 'MULTIPLE_DOCS' ? 'A second document begins' : error.message;
    throw new CliError(`${at(error.pos[0])}: ${problem}${line ? `, at ${quoted(line)}` : ''}`, 'A scenario is one YAML or JSON document, and its comments begin with #');
  }

  const reject: Reject = (field, problem, fix) => {
    const steps = field.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
    const name = steps.join('').slice(1) || 'the scenario';
    throw new CliError(`${at(offsetOf(document, field))}: ${name} ${problem}`, fix);
  };
  let content: unknown;
  try {
    content = document.toJS();
  } catch (cause) {
    throw new CliError(`${fileName}: ${(cause as Error).message}`, 'Write the values out in place of the YAML alias');
  }
  const result = scenarioSchema.safeParse(content, { reportInput: true });
  return result.success ? { file: result.data, reject } : rejectIssue(result.error.issues, reject);
}
