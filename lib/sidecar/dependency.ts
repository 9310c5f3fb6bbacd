/** Whether something that the sidecar depends on works. It logs each change, not each failure. */
export class Dependency {
  /** Undefined until it has been tried. */
  isUp: boolean | undefined;

  constructor(
    private readonly name: string,
    private readonly log: (line: string) => void,
    private readonly onRecovery?: () => void,
  ) {}

  worked(): void {
    const wasDown = this.isUp === false;
    this.isUp = true;
    if (!wasDown) return;
    this.log(`${this.name}: working again.`);
    this.onRecovery?.();
  }

  failed(cause: string): void {
    if (this.isUp !== false) this.log(`${this.name}: failing (${cause})`);
    this.isUp = false;
  }
}
