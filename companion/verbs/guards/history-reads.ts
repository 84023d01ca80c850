const GIT_READS = 'log|show|diff|blame|shortlog|status|ls-files|ls-tree|rev-parse|rev-list|describe|merge-base';
const READ = new RegExp(`^git (?:--no-pager )?(?:${GIT_READS})(?: |$)`);
const FILTER = /^(?:head|tail|grep|wc|cat|cut)(?: |$)/;
/** Options that make one of those write a file or start another program. Git takes any unambiguous start of one. */
const WRITING_OPTION = /(?:^| )--(?:ou|ext-|textc|show-sig)/;
/** Quoted text in which the shell expands nothing. */
const PLAIN_QUOTE = /'[^']*'|"[^"$`\\]*"/g;

/**
 * Whether a command does nothing but read git's history, which needs no plan. It accepts only a plain form, so that no
 * redirection, substitution or other program can be part of it.
 */
export function onlyReadsHistory(command: string): boolean {
  const bare = command
    .replace(PLAIN_QUOTE, (quoted) => quoted.replace(/[^\w-]/g, (mark) => (/['"]/.test(mark) ? '' : '_')))
    .replace(/ 2>(?:&1|\/dev\/null)(?=$|[\s|;&])/g, '')
    .replace(/[ \t]+/g, ' ')
    .trim();
  return bare.split(/&&|[;\n]/).every((pipeline) => {
    const [source = '', ...filters] = pipeline.split('|').map((part) => part.trim());
    const isPlain = /^[\p{L}\p{N} _|./:,=@%^~*+-]*$/u.test(pipeline) && !WRITING_OPTION.test(pipeline);
    return isPlain && READ.test(source) && filters.every((filter) => FILTER.test(filter));
  });
}
