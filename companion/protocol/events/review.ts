import { z } from 'zod';
import { Review } from '../review';
import { Usage } from '../shapes';
import { event } from './kind';

export const reviewEvents = [
  event('review.started', { model: z.string() }),
  event('review.reply', { usage: Usage }),
  /** `snapshot` and `tree` are the session's when the review began. */
  event('review.finished', { review: Review, snapshot: z.string().optional(), tree: z.string().optional() }),
] as const;
