import { COLOURS, FAINT, FONT, GRID, INK } from './charts';

/** The last rules let a checkbox hide a policy's lines, with no script. */
export const STYLE = `
body { font: 15px/1.5 ${FONT}; color: ${INK}; background: #fff }
body { max-width: 920px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin: 0 }
h2 { font-size: 1.1rem; margin: 1.5rem 0 0 }
h1, li, label { overflow-wrap: break-word }
p, dl { color: ${FAINT}; margin: .2rem 0 .8rem }
ul { margin: .5rem 0; padding-left: 1.2rem }
dl { font-size: 13px; margin-top: .8rem }
dt { float: left; font-weight: 600; margin-right: .4em }
dd { margin: 0 }
.wide { overflow-x: auto }
svg { display: block }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .4rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid ${GRID} }
thead th { border-color: ${FAINT}; font-size: 13px; white-space: normal; vertical-align: bottom }
th:first-child { text-align: left; padding-left: 0 }
tbody th { font-weight: 500; max-width: 15rem; overflow: hidden; text-overflow: ellipsis }
i { display: inline-block; width: .7em; height: .7em; margin-right: .45em; border-radius: 2px }
.legend { position: sticky; top: 0; background: #fff; border-bottom: 1px solid ${GRID} }
.legend { padding: .5rem 0; margin-top: 1rem }
b { font-weight: 600; margin-right: 1rem }
label { display: inline-block; max-width: 100%; margin-right: 1.2rem; cursor: pointer }
${COLOURS.map((_, n) => `body:has(#p${n}:not(:checked)) .p${n} { display: none }`).join('\n')}
`;
