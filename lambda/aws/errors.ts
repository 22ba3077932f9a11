/** For `catch`. An error with one of these names gives `undefined`, and any other is thrown again. */
export const undefinedIf = (...names: string[]) => (error: Error) => {
  if (!names.includes(error.name)) throw error;
  return undefined;
};
