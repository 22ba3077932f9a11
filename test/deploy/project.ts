import * as fs from 'node:fs';
import * as path from 'node:path';
import { ROOT, run } from '../packaging/shell';

/** A user's CDK project: our examples and test apps beside a packed copy of the library. */
export class Project {
  /** With the library as it is built now. */
  public static async current(folder: string): Promise<Project> {
    if (!fs.existsSync(path.join(ROOT, 'lib', 'index.js'))) throw new Error('Build the library first: npm run prepare');
    const { stdout } = await run(ROOT, ['npm', 'pack', '--ignore-scripts', '--silent', '--pack-destination', folder]);
    return Project.unpack(folder, path.join(folder, stdout.trim().split('\n').at(-1)!));
  }

  /** With the library as last released, which .ci/install-released-library builds. */
  public static released(folder: string): Promise<Project> {
    const commit = fs.readFileSync(path.join(__dirname, 'released-commit'), 'utf8').trim();
    return Project.unpack(folder, path.join(ROOT, '.ci', 'tools', 'released', `${commit}.tgz`));
  }

  private static async unpack(folder: string, tarball: string): Promise<Project> {
    const project = new Project(folder);
    fs.mkdirSync(project.library, { recursive: true });
    await run(project.library, ['tar', '--extract', '--gzip', '--strip-components=1', '--file', tarball]);
    // Node looks here for whatever the inner node_modules lacks.
    fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(folder, 'node_modules'));
    const filter = (file: string) => !['cdk.out', '.venv'].includes(path.basename(file));
    fs.cpSync(path.join(ROOT, 'examples'), project.app('examples'), { recursive: true, filter });
    fs.cpSync(path.join(__dirname, 'fleet-app'), project.app('fleet-app'), { recursive: true });
    return project;
  }

  private constructor(private readonly folder: string) {}

  public get library(): string {
    return this.app('node_modules/cdk-scale-in');
  }

  /** The folder of an app, such as `examples/basic`. */
  public app(name: string): string {
    return path.join(this.folder, 'project', name);
  }
}
