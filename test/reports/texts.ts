import fc from 'fast-check';

/** Text that means something to XML, HTML, Markdown, a terminal or a workflow log. */
export const AWKWARD_TEXTS = [
  '\0\x01\x07\x08\x0b\x1b[31mred\x1b[0m\x1b]0;title\x07\x7f\x85\x9b2J\r',
  '\ufffe\uffff lone \ud800 and \udfff, \u202ereversed\u2028',
  ']]></failure><!-- &amp; &#0; "quoted" \'too\'',
  '</script></pre></dd>"><img src="x.png"><b id="intruder">',
  '\n# heading\n| a | b |\n```\n[link](target) ![image](target) *bold* _slant_ `code` \\',
  '\n::warning::text\n  :::notice::text ##[warning]text',
  'true',
  '',
];

export const anyText = fc
  .array(
    fc.oneof(
      fc.constantFrom(...AWKWARD_TEXTS),
      fc.nat(0xffff).map(String.fromCharCode),
      fc.nat(0xa0).map(String.fromCharCode),
    ),
    { maxLength: 8 },
  )
  .map((parts) => parts.join(''));

export const SEEDED = { seed: 20_260_102, numRuns: 60, examples: AWKWARD_TEXTS.map((text): [string] => [text]) };

export const UNPRINTABLE = /(?![\t\n])[\p{Cc}\p{Cs}\p{Bidi_Control}\ufffe\uffff]/u;
