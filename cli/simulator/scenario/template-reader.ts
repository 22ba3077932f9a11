import { SETTINGS_VARIABLE } from '../../../src/core/names';
import { parseSettings } from '../../../src/core/settings-variables';
import type { Template } from './cloud-assembly';
import type { Reject } from './fields';

export const WRITE_THE_RULES = 'Write the rules in the scenario instead';

type Properties = Template['Resources'][string]['Properties'];

/**
 * Reads a template without deploying it.
 * A parameter has its given or default value, and any other deploy-time value stands as `${LogicalId}`.
 */
export class TemplateReader {
  constructor(
    private readonly template: Template,
    private readonly parameters: Readonly<Record<string, string>>,
    private readonly reject: Reject,
  ) {
    const unknown = Object.keys(parameters).find((name) => !Object.hasOwn(template.Parameters, name));
    if (unknown !== undefined) reject(['parameters', unknown], 'is not a parameter of the stack', 'Leave it out');
  }

  public get ids(): string[] {
    return Object.keys(this.template.Resources);
  }

  public typeOf(id: string): string {
    return this.template.Resources[id].Type;
  }

  public properties(id = ''): Properties {
    return this.template.Resources[id]?.Properties ?? {};
  }

  /** The logical id in a `Ref` or `Fn::GetAtt`. */
  public referredTo(value: unknown): string | undefined {
    return (value as Properties | undefined)?.Ref ?? (value as Properties | undefined)?.['Fn::GetAtt']?.[0];
  }

  /** The resources whose logical ids appear anywhere in a value. */
  public mentionedIn(value: unknown): string[] {
    return (JSON.stringify(value ?? '').match(/\w+/g) ?? []).filter((word) =>
      Object.hasOwn(this.template.Resources, word));
  }

  public text(value: unknown): string {
    if (typeof value !== 'object' || value === null) return String(value);
    const [separator, parts] = (value as Properties)['Fn::Join'] ?? [];
    if (Array.isArray(parts)) return parts.map((part) => this.text(part)).join(separator);
    const name = this.referredTo(value) ?? this.mentionedIn(value)[0] ?? Object.keys(value)[0];
    if (!Object.hasOwn(this.template.Parameters, name)) return `\${${name}}`;
    const { Type, Default } = this.template.Parameters[name];
    // The default of a Systems Manager parameter is its name, not its value.
    const known = this.parameters[name] ?? (String(Type).startsWith('AWS::SSM::') ? undefined : Default);
    if (known !== undefined) return String(known);
    const fix = `Add parameters: { ${name}: VALUE }`;
    return this.reject(['parameters'], `has no value for ${name}, which a rule uses`, fix);
  }

  /** Of the launch templates or configuration that a group names, with `?` for each deploy-time value. */
  public userDataOf(groupId: string): string {
    return this.mentionedIn(this.properties(groupId)).map((id) => {
      const { UserData, LaunchTemplateData } = this.properties(id);
      const script = (UserData ?? LaunchTemplateData?.UserData)?.['Fn::Base64'] ?? '';
      const parts: unknown[] = script['Fn::Join']?.[1] ?? [script];
      return parts.map((part) => (typeof part === 'string' ? part : '?')).join('');
    }).join('\n');
  }

  public hasSetting(id: string, name: string): boolean {
    return JSON.stringify(this.variableOf(id) ?? '').includes(`\\"${name}\\":`);
  }

  /** Undefined unless the resource is one of our handlers. */
  public settingsOf<Settings>(id: string | undefined): Settings | undefined {
    const variable = this.variableOf(id);
    if (variable === undefined) return undefined;
    const json = this.text(variable);
    // Other variables hold the text of commands, whose parameters the model has no need of.
    const named = Object.entries(this.properties(id).Environment.Variables).filter(([name]) =>
      json.includes(`"$variable":"${name}"`));
    const variables = Object.fromEntries(named.map(([name, value]) => [name, this.text(value)]));
    try {
      return parseSettings<Settings>({ ...variables, [SETTINGS_VARIABLE]: json });
    } catch {
      return this.reject(
        [],
        `leads to ${id}, whose settings hold a value that is known only at deploy time, or a parameter of the wrong kind`,
        'Check parameters, or write the rules in the scenario instead',
      );
    }
  }

  private variableOf(id: string | undefined): unknown {
    return this.properties(id).Environment?.Variables?.[SETTINGS_VARIABLE];
  }
}
