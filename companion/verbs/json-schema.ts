import { z } from 'zod';
import type { ServiceName } from './services';
import type { TableEntry } from './table';
import type { Fields, Verb } from './verb';

type Definition<Needs extends ServiceName> = Omit<Verb<string, z.ZodType<Fields>, Needs>, 'schema'> & {
  /** A JSON schema of an object. */
  parameters: Fields;
};

/** A verb whose arguments are only known at run time. The handler gets them as they were given, without defaults. */
export function verbFromJsonSchema<Needs extends ServiceName = never>({
  parameters: { $schema, ...parameters },
  ...verb
}: Definition<Needs>): TableEntry {
  const checker = checkerFor({ $schema, ...parameters });
  const schema = z.record(z.string(), z.unknown()).superRefine((args, context) => {
    for (const { path, message } of checker?.safeParse(args).error?.issues ?? []) {
      context.addIssue({ code: 'custom', path, message });
    }
  });
  const { name, description } = verb;
  const readOnly = verb.right === 'read';
  // These keywords bring in fields of their own, which must not be refused as unknown.
  const isOpen = ['allOf', 'anyOf', 'oneOf', '$ref', 'if', 'patternProperties'].some((key) => key in parameters);
  const defaults = { properties: {}, ...((isOpen || !parameters.properties) && { additionalProperties: true }) };
  return {
    verb: { ...verb, schema },
    info: { name, description, readOnly, parameters: { ...defaults, ...parameters } },
  };
}

/** Undefined for a schema with keywords that zod lacks, such as `if`. Its author then has to check the arguments. */
function checkerFor(parameters: Fields): z.ZodType | undefined {
  // Another program's regular expression could stall the companion, so none is run here.
  const withoutPatterns = JSON.stringify(parameters, (key, value: unknown) =>
    typeof value === 'string' && (key === 'pattern' || key === 'format') ? undefined : value,
  );
  if (withoutPatterns.includes('"patternProperties"')) return undefined;
  try {
    return z.fromJSONSchema(JSON.parse(withoutPatterns) as z.core.JSONSchema.JSONSchema);
  } catch {
    return undefined;
  }
}
