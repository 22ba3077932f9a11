const QUIET_FOR_MS = 1000;

/** Tells how far a long run is. A terminal gets one line that is rewritten, and a log gets a line now and then. */
export class Progress {
  private nextAt: number;
  private shown = false;

  constructor(
    private readonly stream: Pick<NodeJS.WriteStream, 'isTTY' | 'write'> = process.stderr,
    private readonly now = () => performance.now(),
  ) {
    this.nextAt = now() + (stream.isTTY ? QUIET_FOR_MS : 5 * QUIET_FOR_MS);
  }

  public show(done: number): void {
    if (this.now() < this.nextAt) return;
    const { isTTY } = this.stream;
    const line = `Simulating: ${Math.floor(done * 100)}%`;
    this.stream.write(isTTY ? `\r${line}` : `${line}\n`);
    this.nextAt = this.now() + (isTTY ? 100 : 5000);
    this.shown = true;
  }

  public end(): void {
    if (this.shown && this.stream.isTTY) this.stream.write('\r\x1b[K');
  }
}
