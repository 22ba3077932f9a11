/** How a command ends. */

export const EXIT = {
  ok: 0,
  /** The command ran, and the news is bad: a fault, or rules that keep back capacity. */
  found: 1,
  /** An argument, an option or a file is wrong. */
  badInput: 2,
  /** AWS could not be read, or not all of it. */
  unreadable: 3,
  /** A fault in this program. */
  bug: 70,
} as const;

const NAME = 'CliError';

/** Something that the user can put right. It is printed as one line, with no stack trace. */
export class CliError extends Error {
  public readonly name = NAME;

  /** `cause` and `fix` are a sentence each, with or without the full stop. */
  constructor(cause: string, fix: string, public readonly status: number = EXIT.badInput) {
    super([cause, fix].map((sentence) => sentence.trim().replace(/[^.?!]$/, '$&.')).join(' '));
  }
}

/** By name, because each lazily loaded file has its own copy of the class. */
export function isCliError(error: unknown): error is CliError {
  return (error as Error | undefined)?.name === NAME;
}
