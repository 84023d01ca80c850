import { z } from 'zod';
import { ChannelId, Environment, Nothing } from '../shapes';

const Port = z.int().min(1).max(65_535);

/** The host's loopback, by a name that a sandbox sends to the proxy and does not take for its own. */
export const HOST_ALIAS = 'host.sandporch.internal';

export const networkMethods = {
  /** Opens the proxy's port and the host ports on the guest's loopback, and points later processes at them. */
  'network.start': {
    params: z.object({
      placeholders: Environment,
      /** Authorities to trust beside the image's own, as PEM. */
      certificates: z.array(z.string()),
      /** Whether the rules allow any host. */
      allowsHosts: z.boolean().optional(),
      hostPorts: z.array(Port),
      /** The main guest reports listening ports. Another may share its loopback, as a root helper does. */
      isMain: z.boolean(),
    }),
    /** `credential` is `USER:PASSWORD`, given where others share the guest's loopback. */
    result: z.object({ credential: z.string().max(200).optional() }),
  },
  /** Whether a connection can be made past the proxy, which shows a pod's network to be open. */
  'network.probe': { params: z.object({ host: z.string(), port: Port }), result: z.object({ reached: z.boolean() }) },
  /** Joins the channel to a port on the guest's loopback. */
  'network.dial': { params: z.object({ channel: ChannelId, port: Port }), result: Nothing },
};

export const networkHostMethods = {
  /** A program has connected to the proxy's port, or to `hostPort`. */
  'network.accept': { params: z.object({ channel: ChannelId, hostPort: Port.optional() }), result: Nothing },
  /** All the ports that listen now. */
  'network.listening': { params: z.object({ ports: z.array(Port).max(100) }), result: Nothing },
};
