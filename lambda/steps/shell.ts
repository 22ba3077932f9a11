import { quote } from 'shlex';

/** One shell word that is exactly `text`. Systems Manager would replace `{{ ... }}`, so no two braces touch. */
export function word(text: string): string {
  return text.split(/(?<=\{)(?=\{)/).map(quote).join('');
}

/** A script that needs `program`, which the agent's short PATH may not reach. */
export function script(program: string, lines: string[]): string[] {
  return [
    '#!/bin/sh',
    '# shellcheck disable=SC1003,SC1112,SC2016 # Whatever is in single quotes is meant literally.',
    'PATH="$PATH:/usr/local/bin:/snap/bin"',
    `command -v ${program} >/dev/null || { echo '${program} is not installed on the instance' >&2; exit 127; }`,
    ...lines,
  ];
}
