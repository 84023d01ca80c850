import { z } from 'zod';
import { ChannelId, Environment, Image, InSession, Nothing, Seq } from '../shapes';

export const ImageName = z
  .string()
  .regex(/^[a-z\d][a-z\d._-]{0,62}$/i, "An image's name has letters, digits, dots and dashes, and no more than 63.");
const Package = z.string().regex(/^[a-z\d][a-z\d+.-]+$/, "Give a Debian package's name.");

export const ImageInfo = z.object({
  name: z.string(),
  /** Counts its edits, from 1. */
  version: z.int(),
  desktop: z.boolean(),
  /** The edition, if it has Windows and not Linux. */
  windows: z.string().optional(),
  bytes: z.number(),
  snapshot: z.enum(['usable', 'stale', 'incomplete', 'none']),
  /** What has changed since a stale snapshot was taken. */
  staleBecause: z.string().optional(),
  /** Changes that agents have asked for since the last edit. */
  requests: z.array(z.object({ session: z.string(), reason: z.string() })),
});
export type ImageInfo = z.infer<typeof ImageInfo>;

/** With a `channel`, lines of progress arrive on it. */
const OnImage = z.object({ name: ImageName, env: Environment, channel: ChannelId.optional() });

/** Virtual machines' images and screens. Paths are absolute. */
export const machineMethods = {
  'image.list': { params: z.object({ env: Environment }), result: z.array(ImageInfo) },
  'image.build': {
    params: OnImage.extend({
      desktop: z.boolean().default(false),
      browser: Package.optional(),
      packages: z.array(Package).max(500).default([]),
    }),
    result: ImageInfo,
  },
  /** Installs Windows from the user's own ISO, which accepts its licence terms, and takes the snapshot. */
  'image.buildWindows': {
    params: OnImage.extend({
      iso: z.string(),
      virtioIso: z.string(),
      edition: z.string().max(200).optional(),
      productKey: z.string().max(200).optional(),
      node: z.string().optional(),
      timeoutMinutes: z.number().positive().max(10_000).optional(),
    }),
    result: ImageInfo,
  },
  'image.editions': {
    params: z.object({ iso: z.string(), env: Environment }),
    result: z.array(z.object({ index: z.int(), title: z.string() })),
  },
  'image.import': {
    params: OnImage.extend({
      disk: z.string(),
      kernel: z.string().optional(),
      initrd: z.string().optional(),
      desktop: z.boolean().default(false),
    }),
    result: ImageInfo,
  },
  'image.snapshot': { params: OnImage, result: ImageInfo },
  /** Makes the disk of an open session, less its project, the next version of its image. That ends the session. */
  'image.save': { params: InSession.extend({ env: Environment }), result: ImageInfo },
  'image.remove': { params: z.object({ name: ImageName }), result: Nothing },
  /** The channel carries VNC, both ways. */
  'desktop.attach': { params: InSession.extend({ channel: ChannelId }), result: Nothing },
  /** `call` is the number of a `verb.started` whose result has a picture. */
  'session.picture': { params: InSession.extend({ call: Seq }), result: Image },
};
