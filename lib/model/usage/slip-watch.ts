import { entryOf } from "../../base/collections.ts";
import { SECOND_MS } from "../../base/time.ts";
import { type Notice, topicKey } from "./notices.ts";

/** A share of fewer events says little, and one of a shorter time may be a burst. */
const SAMPLE_EVENTS = 20;
const SAMPLE_MS = 300 * SECOND_MS;
const BAD_SAMPLES_TO_TELL = 2;

interface Sample {
  since: number;
  events: number;
  outOf: number;
  /** How many samples in a row before it had most of their events slip. */
  badBefore: number;
}

/** Judges each license by its own events, over as many batches as it takes a small one to have enough. */
export class SlipWatch {
  private readonly samples = new Map<string, Sample>();

  /** Takes all of a batch's notices, and returns those that have been true of most events for some time. */
  see(notices: Notice[], now: number): Notice[] {
    return notices.filter((notice) => this.add(notice, now).badBefore >= BAD_SAMPLES_TO_TELL);
  }

  private add(notice: Notice, now: number): Sample {
    const empty: Sample = { since: now, events: 0, outOf: 0, badBefore: 0 };
    const sample = entryOf(this.samples, topicKey(notice), () => empty);
    sample.events += notice.events;
    sample.outOf += notice.outOf;
    if (sample.outOf < SAMPLE_EVENTS || now - sample.since < SAMPLE_MS) return sample;
    const isBad = sample.events > sample.outOf / 2;
    return Object.assign(sample, empty, { badBefore: isBad ? sample.badBefore + 1 : 0 });
  }
}
