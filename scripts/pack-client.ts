/**
 * Writes `client/installer.txt`, the compressed installer that user data holds. Run it after a change in `client/`.
 *
 * The file is committed, so that user data is the same whichever Node synthesizes it. A change replaces instances.
 */
import * as fs from 'node:fs';
import * as path from 'node:path';

const inClient = (file: string) => path.join(__dirname, '..', 'client', file);

/** Comments and indentation are left out, to spare user data and so that they can change freely. */
function stripped(file: string): string {
  const lines = fs.readFileSync(inClient(file), 'utf8').replace(/\\\n\s*/g, '').split('\n');
  return lines.map((line) => line.trim()).filter((line) => line !== '' && !/^#(?!!)/.test(line)).join('\n');
}

/** The installer with the script inside it, before compression. */
export function installerText(): string {
  return stripped('install.sh').replace('@SCRIPT@', () => stripped('scale-in-lease.sh'));
}

async function main(): Promise<void> {
  // Zopfli writes the gzip format, a few percent smaller than zlib does.
  const { gzipAsync } = await import('@gfx/zopfli');
  const packed = await gzipAsync(Buffer.from(installerText()), { numiterations: 100 });
  fs.writeFileSync(inClient('installer.txt'), `${Buffer.from(packed).toString('base64')}\n`);
}

if (require.main === module) void main();
