import { z } from 'zod';
import { LIMITS } from './limits';

export const PictureType = z.enum(['image/png', 'image/jpeg', 'image/webp', 'image/gif']);
export type PictureType = z.infer<typeof PictureType>;

/** Files that a client sends with a message. */
export const Uploads = z
  .array(z.object({ name: z.string().min(1).max(4096), base64: z.string() }))
  .max(LIMITS.attachments);
export type Upload = z.infer<typeof Uploads>[number];

/** One of those, once it is stored with the session. `id` is the SHA-256 of its bytes. */
export const Attachment = z.object({
  name: z.string(),
  id: z.string().regex(/^[\da-f]{64}$/),
  picture: PictureType.optional(),
});
export type Attachment = z.infer<typeof Attachment>;

/** What an agent is given of an attachment, or of a file that a message names with `@`. */
export const GivenFile = z.object({
  name: z.string(),
  /** Where the sandbox has a copy of an attachment. */
  copy: z.string().optional(),
  /** Absent unless it is text. A long one has lost its middle. */
  text: z.string().optional(),
  picture: z.object({ id: Attachment.shape.id, mediaType: PictureType }).optional(),
});
export type GivenFile = z.infer<typeof GivenFile>;
