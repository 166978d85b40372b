/** What a launcher gives isolated work of its own, gathered while it opens the work's sandboxes. */
export class Provisions {
  /** Files and sockets that the work sees, read-only. */
  readonly shared: string[] = [];
  /** Written in memory before the program starts, by their paths inside. */
  readonly files = new Map<string, Buffer>();
  /** The socket that the work's proxy port leads to. */
  bridge: string | undefined;
  /** Set once the program is on its way. It takes the files that are written from then on. */
  rewrite: ((path: string, bytes: Buffer) => void) | undefined;

  share(...paths: string[]): void {
    this.shared.push(...paths);
  }

  write(files: Iterable<readonly [path: string, bytes: Buffer]>): void {
    for (const [path, bytes] of files) {
      if (this.rewrite === undefined) this.files.set(path, bytes);
      else this.rewrite(path, bytes);
    }
  }

  /** Makes the gateway of the sandboxes' network the work's way out. */
  join({ folder, socketPath }: { readonly folder: string; readonly socketPath: string | undefined }): void {
    this.share(folder);
    this.bridge = socketPath;
  }
}
