import type { Place, QuestionHandler } from "./options.js";
import { invoke, readAnswer, readText } from "./program.js";
import { CordonError, type Question } from "./results.js";

const announcement = /^cordon: waiting for an answer from 'cordon approve' to question (\w+)$/;

/** Acts as `cordon approve` for the questions that one run announces. */
export class Answerer {
  private open?: AbortController;

  constructor(
    private readonly handler: QuestionHandler,
    private readonly place: Place & { config?: string },
    /** Ends the run. */
    private readonly fail: (error: unknown) => void,
  ) {}

  onLine(line: string): void {
    const id = announcement.exec(line)?.[1];
    if (id === undefined) return;
    // A run has one question at a time.
    this.withdraw();
    this.open = new AbortController();
    const { signal } = this.open;
    this.answer(id, signal).catch((error) => signal.aborted || this.fail(error));
  }

  withdraw(): void {
    this.open?.abort();
  }

  private async answer(id: string, signal: AbortSignal): Promise<void> {
    const question = await this.find(id);
    if (!question || signal.aborted) return;
    const offered = [...question.answers];
    const given = await this.handler(question, signal);
    if (!["allow", "session", "project", "deny"].includes(given)) {
      throw new CordonError("USAGE", "'onQuestion' must return 'allow', 'session', 'project' or 'deny'");
    }
    if (signal.aborted) return;
    const ending = await this.approve(id, offered.includes(given) ? given : "allow");
    // It is no error if the question has timed out, or has been answered elsewhere.
    if (ending.status !== 0 && (await this.find(id))) readText(ending);
  }

  private async find(id: string): Promise<Question | undefined> {
    const { questions } = readAnswer<{ questions: Question[] }>(await this.approve("--list", "--json"));
    return questions.find((question) => question.id === id);
  }

  private approve(...words: string[]) {
    const { config, cwd, env } = this.place;
    return invoke(["approve", ...words, ...(config === undefined ? [] : [`--config=${config}`])], {
      cwd,
      env,
    });
  }
}
