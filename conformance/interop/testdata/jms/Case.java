import java.lang.annotation.*;

/** Marks a method of a {@link Scenario} as a case. It runs once for each pair of the values below. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
@interface Case {
    /** Options in the URL of every connection that the case opens. */
    String[] options() default "";

    /** Values for the method's parameter, if it has one. */
    String[] each() default "";
}
