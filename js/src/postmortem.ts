/** Shows why a notebook's kernel died, once its successor is up. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import { addCard } from "./cells";
import { ask, mayBeIdle, Refusal } from "./kernel";

export function watchForDeath(panel: NotebookPanel): void {
  const session = panel.sessionContext;
  // A page that was closed or offline has missed the restart, so each new connection is a reason to ask.
  let due = true;
  // Seen to restart by itself, which the kernel cannot always tell from a forced manual restart.
  let restarted = false;

  async function askIfDue(): Promise<void> {
    const kernel = session.session?.kernel;
    if (!due || !mayBeIdle(kernel)) {
      return;
    }
    due = false;
    try {
      await panel.context.ready;
      addCard(panel, await ask(kernel, { op: "postmortem", restarted }));
      restarted = false;
    } catch (problem) {
      due ||= !(problem instanceof Refusal);
      restarted &&= due;
    }
  }

  session.connectionStatusChanged.connect((_, status) => {
    due ||= status === "connected";
    void askIfDue();
  });
  session.statusChanged.connect((_, status) => {
    if (status === "autorestarting") {
      due = restarted = true;
    }
    void askIfDue();
  });
  void session.ready.then(askIfDue);
}
