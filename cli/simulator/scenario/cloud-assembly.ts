/** Finds Auto Scaling groups in a synthesized CDK app. */
import { readdir } from 'node:fs/promises';
import * as path from 'node:path';
import * as z from 'zod';
import { CliError } from '../../errors';
import { readTextFile } from '../../text-file';
import { LIMITS } from './fields';

const anyFields = z.record(z.string(), z.any());
const manifestSchema = z.object({
  artifacts: z.record(z.string(), z.object({
    properties: z.object({ templateFile: z.string().optional(), directoryName: z.string().optional() }).default({}),
  })).default({}),
});
const resourceSchema = z.object({
  Type: z.string(),
  Properties: anyFields.default({}),
  Metadata: anyFields.default({}),
});
const templateSchema = z.object({
  Parameters: z.record(z.string(), anyFields).default({}),
  Resources: z.record(z.string(), resourceSchema).default({}),
});

export type Template = z.output<typeof templateSchema>;

export interface SynthesizedGroup {
  /** The construct path, or the stack and the logical id where the template has no paths. */
  readonly name: string;
  readonly logicalId: string;
  readonly template: Template;
}

async function readJson<Schema extends z.ZodType>(file: string, schema: Schema): Promise<z.output<Schema>> {
  const text = await readTextFile(file, LIMITS.templateMegabytes);
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new CliError(`${file} is not what "cdk synth" writes`, 'Run "cdk synth" again');
  }
}

/**
 * By the manifest, because the folder keeps the templates of stacks that are no longer in the app.
 * It does not list nested stacks.
 */
async function templateFiles(directory: string): Promise<string[]> {
  const { artifacts } = await readJson(path.join(directory, 'manifest.json'), manifestSchema);
  const files = (await readdir(directory))
    .filter((name) => name.endsWith('.nested.template.json'))
    .map((name) => path.join(directory, name));
  for (const { properties: { templateFile, directoryName } } of Object.values(artifacts)) {
    if (templateFile) files.push(path.join(directory, templateFile));
    if (directoryName?.startsWith('assembly-') && directoryName === path.basename(directoryName)) {
      files.push(...(await templateFiles(path.join(directory, directoryName))));
    }
  }
  return files;
}

export async function synthesizedGroups(directory: string): Promise<SynthesizedGroup[]> {
  const groups: SynthesizedGroup[] = [];
  for (const file of await templateFiles(directory)) {
    const template = await readJson(file, templateSchema);
    for (const [logicalId, { Type, Metadata }] of Object.entries(template.Resources)) {
      const name = String(Metadata['aws:cdk:path'] ?? `${path.basename(file, '.template.json')}/${logicalId}`).replace(/\/ASG$/, '');
      if (Type === 'AWS::AutoScaling::AutoScalingGroup') groups.push({ name, logicalId, template });
    }
  }
  return groups;
}
