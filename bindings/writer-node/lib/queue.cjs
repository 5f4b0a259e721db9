// Keeps the messages of one direction in order while their records are written.
"use strict";

class OrderedQueue {
  #pendingCount = 0;
  /** @type {Promise<unknown>} */
  #tail = Promise.resolve();

  get isEmpty() {
    return this.#pendingCount === 0;
  }

  /** Resolves when every task that is queued now has been called. */
  waitForTasks() {
    return this.#tail;
  }

  /**
   * Calls `task` after the earlier tasks and `precondition`, in the caller's asynchronous context; or synchronously,
   * if there is neither. A promise that `task` returns does not delay later tasks.
   * @template T, R
   * @param {Promise<T> | undefined} precondition Must not reject.
   * @param {(value: T | undefined) => R} task
   * @returns {R | Promise<Awaited<R>>}
   */
  enqueue(precondition, task) {
    if (precondition === undefined && this.isEmpty) return task(undefined);
    const ready = this.isEmpty && precondition ? precondition : this.#tail.then(() => precondition);
    this.#pendingCount++;
    this.#tail = ready.then(() => this.#pendingCount--);
    return /** @type {Promise<Awaited<R>>} */ (ready.then(task));
  }
}

module.exports = { OrderedQueue };
