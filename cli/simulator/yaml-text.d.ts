/** The bundler puts the file's text in the CLI. */
declare module '*.yaml' {
  const text: string;
  export default text;
}
