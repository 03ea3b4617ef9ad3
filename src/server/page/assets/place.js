// Where the person is. It is all in the address's fragment, so a link can be pasted to a colleague.

const LEVEL = "\x1f";

/** A table as the server's queries, and the fragment, name it. */
export const tableQuery = ({ namespace, name }) => ({ namespace: namespace.join(LEVEL), table: name });
export const tableText = (query) => `${query.namespace.replaceAll(LEVEL, ".")}.${query.table}`;
export const fullName = ({ namespace, name }) => [...namespace, name].join(".");

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

/** Notes a change within the view, without a step in the browser's history. */
export const amendPlace = (changes) => history.replaceState(null, "", linkTo({ ...currentPlace(), ...changes }));
