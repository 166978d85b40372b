/** What a launcher gives isolated work of its own, gathered while it opens the work's sandboxes. */
export class Provisions {
  /** Files and sockets that the work sees, read-only. */
  readonly shared: string[] = [];
  /** Written in memory before the program starts, by their paths inside. */
  readonly files = new Map<string, Buffer>();
  /** The socket that the work's proxy port leads to. */
  bridge: string | undefined;

  share(...paths: string[]): void {
    this.shared.push(...paths);
  }

  write(files: Iterable<readonly [path: string, bytes: Buffer]>): void {
    for (const [path, bytes] of files) this.files.set(path, bytes);
  }

  /** Makes the gateway of the sandboxes' network the work's way out. */
  join({ folder, socketPath }: { readonly folder: string; readonly socketPath: string | undefined }): void {
    this.share(folder);
    this.bridge = socketPath;
  }
}
